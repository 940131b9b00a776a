#pragma once

#include <bifrost/core/header/value.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail::script {

/// The length of the variable's name that starts `text`.
std::size_t name_length(std::string_view text);

/// Works out numbers and variables joined by + - * / // % and parentheses. The result is an integer
/// if all of its parts are, and every division is exact.
Value evaluate_formula(std::string_view text, FunctionRef<Value(const std::string&)> variable);

}  // namespace bifrost::detail::script
