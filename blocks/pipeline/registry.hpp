#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/host/version.hpp>

namespace bifrost {

enum class BlockKind : std::uint8_t { source, transform, sink, view };

std::string_view to_string(BlockKind kind);

struct Parameter {
  std::string name{};
  std::string type{};
  bool required = false;
  Value default_value{};
  std::string unit{};
  std::string meaning{};
  bool live = false;
};

/// A kind of block or view that can be made from its name and a set of arguments.
struct BlockType {
  using Made = std::variant<std::unique_ptr<Block>, View>;

  std::string name{};
  BlockKind kind = BlockKind::transform;
  std::string summary{};
  std::vector<Parameter> parameters{};
  std::function<Made(const Value::Map& arguments)> factory{};

  /// Checks the arguments, and calls the factory.
  Made make(const Value::Map& arguments) const;
  /// All but the factory.
  Value::Map to_map() const;
};

/// Puts a type in the registry for the life of the process.
class Registration {
 public:
  Registration(BlockType type);
};

/// By kind, then by name.
std::vector<BlockType> block_types();
/// Throws, suggesting the nearest name, if there is none.
BlockType block_type(std::string_view name);

/// Loads a shared library whose `Registration`s add types, and returns their names. Before any of
/// its code runs, it is refused unless it was built for this major and minor version.
std::vector<std::string> load_plugin(const std::filesystem::path& library);

namespace detail {
/// Lands in whatever is compiled with this header, where `load_plugin` looks for it.
[[gnu::used, gnu::retain]] static const char version_stamp[] = "built for Bifrost " BIFROST_VERSION;

void read_argument(const std::string& name, const std::function<void()>& read);
}  // namespace detail

/// Describes a type whose parameters are members of `Options`, which supplies their types and
/// defaults.
template <class Options>
class Declare {
 public:
  Declare(std::string name, BlockKind kind, std::string summary)
      : type_{std::move(name), kind, std::move(summary)} {}

  template <class T, class Owner>
  Declare& optional(std::string name, T Owner::* member, std::string meaning,
                    std::string unit = "") {
    const Options defaults{};
    type_.parameters.push_back({name, ParameterType<T>::name(), false,
                                ParameterType<T>::show(defaults.*member), std::move(unit),
                                std::move(meaning)});
    readers_.emplace_back([name, member](const Value::Map& arguments, Options& options) {
      const auto given = arguments.find(name);
      if (given == arguments.end()) return;
      detail::read_argument(name, [&] { options.*member = ParameterType<T>::read(given->second); });
    });
    return *this;
  }

  template <class T, class Owner>
  Declare& required(std::string name, T Owner::* member, std::string meaning,
                    std::string unit = "") {
    optional(std::move(name), member, std::move(meaning), std::move(unit));
    type_.parameters.back().required = true;
    type_.parameters.back().default_value = {};
    return *this;
  }

  /// Says that the block gives the last parameter to `declare_live`.
  Declare& live() {
    type_.parameters.back().live = true;
    return *this;
  }

  /// `make` turns the options into a block or a view.
  BlockType made_by(std::function<BlockType::Made(const Options&)> make) const {
    BlockType type = type_;
    type.factory = [readers = readers_, make = std::move(make)](const Value::Map& arguments) {
      Options options{};
      for (const auto& read : readers) read(arguments, options);
      return make(options);
    };
    return type;
  }

 private:
  BlockType type_;
  std::vector<std::function<void(const Value::Map&, Options&)>> readers_;
};

}  // namespace bifrost
