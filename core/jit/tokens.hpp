#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bifrost::detail {

/// Code as an editor, a word processor or a web page left it, with its lines numbered as before.
std::string normalised_code(std::string_view text);

bool is_identifier(std::string_view text);

struct Token {
  /// A part of the text that was split.
  std::string_view text;
  /// The number of the preprocessor directive that it is in, from 1; otherwise 0.
  int directive = 0;
};

/// Leaves out comments. A literal is one token, and so is an operator that ends in `=`.
std::vector<Token> split_tokens(std::string_view code);

}  // namespace bifrost::detail
