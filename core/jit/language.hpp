#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <vector>

// What the text of every kernel that users write has in common.
namespace bifrost::detail {

/// Names that code may use for types.
using TypeNames = std::vector<std::pair<std::string, DType>>;

/// The type as code spells it. It has whole bytes, and is not a 16-bit float.
std::string type_in_code(DType dtype);

/// Whether the code calls the functions of `numpy.cuh`, and so wants NumPy's rounding too.
inline bool follows_numpy(std::string_view code) {
  return code.find("_numpy::") != std::string_view::npos;
}

/// The start of a kernel's text: the types and functions that `code` may use.
std::string language_for(std::string_view code, bool on_gpu);

std::string type_definitions(const TypeNames& types);

/// Throws unless each can be the name of a variable, and all differ.
void check_names(const std::vector<std::string>& names);

}  // namespace bifrost::detail
