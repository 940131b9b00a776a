#include <algorithm>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/kernel_text.hpp>
#include <map>
#include <set>

namespace bifrost::detail {
namespace {

std::string_view embedded(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files{
#include <kernel_texts.inc>
  };
  const auto found = files.find(name);
  if (found == files.end()) fail("the library holds no kernel file {}", name);
  return found->second;
}

void expand(std::string_view source, std::set<std::string_view>& seen, std::string& result) {
  constexpr std::string_view directive = "#include <bifrost/";
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(source.size(), line.size() + 1));
    if (line.starts_with(directive)) {
      const auto name = line.substr(directive.size(), line.find('>') - directive.size());
      if (seen.insert(name).second) expand(embedded(name), seen, result);
    } else if (line != "#pragma once") {
      result.append(line).push_back('\n');
    }
  }
}

}  // namespace

std::string with_includes(std::string_view source) {
  std::set<std::string_view> seen;
  std::string result;
  expand(source, seen, result);
  return result;
}

}  // namespace bifrost::detail
