#pragma once

#include <map>
#include <string>
#include <vector>

namespace bifrost::detail {

/// How code uses an array's name.
struct Usage {
  /// Alone, for the element at the current index.
  bool as_element = false;
  /// With indices, or for its shape or size.
  bool as_array = false;
  bool element_assigned = false;
  bool assigned = false;
  bool addressed = false;
  /// Its only mention is an assignment to the whole element, which nothing can skip.
  bool only_overwritten = false;
};

/// A user's code, and what can be told about it without compiling it.
struct MapText {
  MapText(std::string_view code, std::string_view extra_code,
          const std::vector<std::string>& arrays);

  /// What the compiler's text calls an array that is indexed.
  static std::string array_object(std::string_view name) { return "_array_" + std::string(name); }

  std::string code;
  std::string extra_code;
  /// The same, line for line, with `x.shape` and `x.size` turned to the array's object.
  std::string compiled_code;
  std::string compiled_extra_code;

  std::map<std::string, Usage, std::less<>> usage;
  bool uses_index_vector = false;
  bool uses_frame = false;
  bool has_loop = false;
  bool has_atomics = false;
};

}  // namespace bifrost::detail
