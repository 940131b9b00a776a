#pragma once

#include <bifrost/core/jit/map_text.hpp>

namespace bifrost::detail {

// What the compilers are told that the user's two texts are called.
inline constexpr std::string_view code_file = "user_code";
inline constexpr std::string_view extra_code_file = "user_extra_code";

struct UserText {
  /// What the compiler is told that it is called, which is no part of another's name.
  std::string file;
  /// What the user calls it; empty for a kernel's main text.
  std::string name;
  std::string text;
};

/// The first error in a log of GCC, Clang or NVRTC, with the user's line that led to it.
std::string explain_failure(const std::string& log, const std::vector<UserText>& texts);
std::string explain_failure(const std::string& log, const MapText& text,
                            const std::string& extra_code_name = "extra_code");

}  // namespace bifrost::detail
