#include <algorithm>
#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/proclog.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace {

std::string path_of_log(std::string_view name) {
  std::vector<std::string> parts;
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    if (!part.empty()) parts.push_back(detail::as_log_name(part));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
  }
  if (parts.size() < 2)
    detail::fail("a process log is called BLOCK/LOG, but '{}' lacks one of those", name);
  return detail::join(parts, "/");
}

}  // namespace

std::string detail::as_log_name(std::string_view text) {
  constexpr std::size_t longest_name = 200;
  std::string name = printable(text).substr(0, longest_name);
  std::ranges::replace(name, '/', '.');
  return name.empty() || name.starts_with('.') ? "_" + name : name;
}

ProcLog::ProcLog(std::string_view name)
    : folder_(detail::StatusFolder::of_process()), name_(folder_.claim(path_of_log(name))) {}

ProcLog::~ProcLog() { folder_.release(name_); }

void ProcLog::update(const Value::Map& values) {
  std::string text;
  for (const auto& [key, value] : values) {
    std::string label = detail::printable(key);
    std::ranges::replace(label, ':', '_');
    text += fmt::format("{} : {}\n", label,
                        value.is_text() ? detail::printable(value.as_text()) : value.to_json());
  }
  update_text(std::move(text));
}

void ProcLog::update_text(std::string text) { folder_.write(name_, std::move(text)); }

}  // namespace bifrost
