#include <fmt/format.h>

#include <algorithm>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/diagnostics.hpp>
#include <charconv>
#include <optional>
#include <sstream>

namespace bifrost::detail {
namespace {

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

struct Place {
  const UserText* text;
  std::size_t line;
};

std::optional<std::size_t> number_at(std::string_view text, std::size_t start) {
  std::size_t number = 0;
  if (start >= text.size() || std::from_chars(&text[start], text.end(), number).ec != std::errc()) {
    return std::nullopt;
  }
  return number;
}

// As FILE:12, FILE(12), or "at line 12 of FILE".
std::optional<Place> place_in(std::string_view line, const std::vector<UserText>& texts) {
  for (const UserText& text : texts) {
    const std::string& file = text.file;
    const std::size_t found = line.find(file);
    if (found == std::string_view::npos) continue;
    std::optional<std::size_t> number = number_at(line, found + file.size() + 1);
    if (const std::size_t word = line.rfind("line ", found);
        !number && word != std::string_view::npos) {
      number = number_at(line, word + 5);
    }
    if (number) return Place{&text, *number};
  }
  return std::nullopt;
}

// An error in a template is traced to its use: GCC does that before the error, the others after.
std::optional<Place> place_of(const std::vector<std::string>& log, std::size_t error,
                              const std::vector<UserText>& texts) {
  if (const auto place = place_in(log[error], texts)) return place;
  for (std::size_t i = error; i-- > 0;) {
    if (log[i].find("required from") == std::string::npos) continue;
    if (const auto place = place_in(log[i], texts)) return place;
  }
  for (std::size_t i = error + 1; i < log.size(); ++i) {
    if (log[i].find(" error") != std::string::npos) break;
    if (const auto place = place_in(log[i], texts)) return place;
  }
  return std::nullopt;
}

std::string in_users_terms(std::string message) {
  for (const std::string& ours :
       {MapText::array_object(""), std::string("bifrost::detail::jit::")}) {
    for (std::size_t at = 0; (at = message.find(ours)) != std::string::npos;)
      message.erase(at, ours.size());
  }
  return message;
}

}  // namespace

std::string explain_failure(const std::string& log, const MapText& text,
                            const std::string& extra_code_name) {
  return explain_failure(log, {{std::string(code_file), "", text.code},
                               {std::string(extra_code_file), extra_code_name, text.extra_code}});
}

std::string explain_failure(const std::string& log, const std::vector<UserText>& texts) {
  constexpr std::string_view marker = "error: ";
  const std::vector<std::string> lines = lines_of(log);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::size_t found = lines[i].find(marker);
    // The user's own lines are echoed, indented, and may hold anything.
    if (found == std::string::npos || lines[i].starts_with(' ')) continue;
    const std::optional<Place> place = place_of(lines, i, texts);
    if (!place) break;
    const std::vector<std::string> own = lines_of(place->text->text);
    if (own.empty()) break;
    // What is left unfinished shows only after the last line.
    std::size_t number = std::clamp<std::size_t>(place->line, 1, own.size());
    while (number > 1 && trim(own[number - 1]).empty()) --number;
    return fmt::format("line {}{}: {}\n    {}", number,
                       place->text->name.empty() ? "" : " of " + place->text->name,
                       in_users_terms(lines[i].substr(found + marker.size())),
                       trim(own[number - 1]));
  }
  constexpr std::size_t longest = 2000;
  return fmt::format("the compiler failed: {}", trim(std::string_view(log).substr(0, longest)));
}

}  // namespace bifrost::detail
