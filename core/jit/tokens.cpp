#include <algorithm>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <utility>

namespace bifrost::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

std::size_t quoted_length(std::string_view text) {
  std::size_t length = 1;
  while (length < text.size() && text[length] != text[0] && text[length] != '\n') {
    length += text[length] == '\\' ? 2 : 1;
  }
  return std::min(text.size(), length + 1);
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (is_word_part(text[0])) {
    const auto continues = [&](char c) {
      return is_word_part(c) || (is_digit(text[0]) && (c == '.' || c == '\''));
    };
    return std::ranges::find_if_not(text, continues) - text.begin();
  }
  for (const std::string_view symbol : {"<<=", ">>=", "++", "--", "->", "::", "&&"}) {
    if (text.starts_with(symbol)) return symbol.size();
  }
  const bool compound = text.substr(1).starts_with('=') &&
                        std::string_view("+-*/%&|^<>=!").find(text[0]) != std::string_view::npos;
  return compound ? 2 : 1;
}

}  // namespace

std::string normalised_code(std::string_view text) {
  static constexpr std::pair<std::string_view, std::string_view> replacements[] = {
      {"\r\n", "\n"},  {"\r", "\n"},    {"\uFEFF", ""},  {"\u200B", ""}, {"\x1A", ""},
      {"\u00A0", " "}, {"\u202F", " "}, {"\u2009", " "}, {"\u2212", "-"}};
  if (text.find('\0') != std::string_view::npos) {
    fail("the code has a zero byte in it: save it as UTF-8, not UTF-16");
  }
  std::string result;
  while (!text.empty()) {
    const auto* found = std::ranges::find_if(
        replacements, [&](const auto& replacement) { return text.starts_with(replacement.first); });
    const bool replaced = found != std::end(replacements);
    result += replaced ? found->second : text.substr(0, 1);
    text.remove_prefix(replaced ? found->first.size() : 1);
  }
  return result;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_part);
}

std::vector<Token> split_tokens(std::string_view code) {
  std::vector<Token> tokens;
  int ndirective = 0;
  bool in_directive = false;
  while (!code.empty()) {
    std::size_t length = 1;
    if (code.starts_with("//")) {
      length = std::min(code.size(), code.find('\n'));
    } else if (code.starts_with("/*")) {
      length = length_through(code, "*/", 2);
    } else if (code.starts_with("\\\n")) {
      length = 2;
    } else if (code[0] == '\n') {
      in_directive = false;
    } else if (code[0] != ' ' && code[0] != '\t') {
      if (code[0] == '#' && !std::exchange(in_directive, true)) ++ndirective;
      length = token_length(code);
      tokens.push_back({code.substr(0, length), in_directive ? ndirective : 0});
    }
    code.remove_prefix(length);
  }
  return tokens;
}

}  // namespace bifrost::detail
