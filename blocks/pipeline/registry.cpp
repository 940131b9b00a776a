#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <mutex>
#include <utility>

namespace bifrost {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, BlockType, std::less<>> types;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

std::string_view to_string(BlockKind kind) {
  constexpr std::array<std::string_view, 4> names{"source", "transform", "sink", "view"};
  return names.at(static_cast<std::size_t>(kind));
}

void detail::read_argument(const std::string& name, const std::function<void()>& read) {
  concerning(fmt::format("parameter '{}'", name), read);
}

BlockType::Made BlockType::make(const Value::Map& arguments) const {
  return detail::concerning(name, [&] {
    std::vector<std::string> known;
    known.reserve(parameters.size());
    for (const Parameter& parameter : parameters) known.push_back(parameter.name);
    for (const auto& [key, value] : arguments) {
      if (std::ranges::count(known, key) == 0) {
        detail::fail("there is no parameter '{}'{}", key, detail::suggestion(key, known));
      }
    }
    for (const Parameter& parameter : parameters) {
      if (parameter.required && !arguments.contains(parameter.name)) {
        detail::fail("parameter '{}' is required", parameter.name);
      }
    }
    return factory(arguments);
  });
}

Value::Map BlockType::to_map() const {
  Value::List list;
  for (const Parameter& each : parameters) {
    list.emplace_back(Value::Map{{"name", each.name},
                                 {"type", each.type},
                                 {"required", each.required},
                                 {"default", each.default_value},
                                 {"unit", each.unit},
                                 {"live", each.live},
                                 {"meaning", each.meaning}});
  }
  return {{"name", name}, {"kind", to_string(kind)}, {"summary", summary}, {"parameters", list}};
}

Registration::Registration(BlockType type) {
  const std::lock_guard lock(registry().mutex);
  const std::string name = type.name;
  // Registrations run before main, where an exception would end the process.
  if (!registry().types.emplace(name, std::move(type)).second) {
    detail::warn("there already is a block called '{}', so the second is ignored", name);
  }
}

std::vector<BlockType> block_types() {
  const std::lock_guard lock(registry().mutex);
  std::vector<BlockType> types;
  for (const auto& [name, type] : registry().types) types.push_back(type);
  std::ranges::sort(types, {},
                    [](const BlockType& type) { return std::tie(type.kind, type.name); });
  return types;
}

BlockType block_type(std::string_view name) {
  const std::lock_guard lock(registry().mutex);
  const auto& types = registry().types;
  if (const auto found = types.find(name); found != types.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(types.size());
  for (const auto& [each, type] : types) known.push_back(each);
  detail::fail("there is no block or view '{}'{}", name, detail::suggestion(name, known));
}

}  // namespace bifrost
