#include <algorithm>
#include <bifrost/core/jit/map_text.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <set>

namespace bifrost::detail {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, text) > 0;
}

bool assigns(std::string_view symbol) {
  return is_one_of(symbol, {"++", "--"}) ||
         (symbol.ends_with('=') && !is_one_of(symbol, {"==", "!=", "<=", ">="}));
}

/// What the scans of the code and the extra code share.
struct Findings {
  /// The macros that index one of their parameters, with that parameter's position.
  std::set<std::pair<std::string_view, int>> indexing_macros;
  std::map<std::string_view, int> nmention;
  std::set<std::string_view> plainly_assigned;
  bool branches = false;
};

class Scanner {
 public:
  Scanner(const std::string& source, MapText& text, Findings& findings)
      : source_(source), tokens_(split_tokens(source)), text_(text), findings_(findings) {}

  /// Returns the source as it is to be compiled. Extra code sees the arrays only through macros.
  std::string scan(bool only_macros) {
    std::string result;
    std::size_t copied = 0;
    for (int i = 0; i < std::ssize(tokens_); ++i) {
      findings_.branches |= at(i) == "#" && at(i + 1) != "pragma";
      if (at(i) == "#" && at(i + 1) == "define") i = read_macro_head(i + 2);
      text_.has_atomics |= at(i).starts_with("atomic");
      if (only_macros && directive_at(i) == 0) continue;
      if (!is_identifier(at(i)) || is_one_of(at(i - 1), {".", "->", "::"}) || is_parameter(i))
        continue;
      if (!note_word(i)) continue;
      const std::size_t start = at(i).data() - source_.data();
      result.append(source_, copied, start - copied).append(MapText::array_object(at(i)));
      copied = start + at(i).size();
    }
    return result.append(source_, copied);
  }

 private:
  bool has(int i) const { return i >= 0 && i < std::ssize(tokens_); }
  std::string_view at(int i) const { return has(i) ? tokens_[i].text : std::string_view(); }
  int directive_at(int i) const { return has(i) ? tokens_[i].directive : 0; }

  // Returns the token after the name and the parameters.
  int read_macro_head(int name) {
    macro_ = name;
    parameters_.clear();
    if (at(name + 1) != "(" || at(name + 1).data() != at(name).end()) return name + 1;
    const int end = after_brackets(name + 1);
    for (int i = name + 2; i < end; i += 2) parameters_.push_back(at(i));
    return end;
  }

  bool is_parameter(int i) {
    if (directive_at(i) == 0 || directive_at(i) != directive_at(macro_)) return false;
    const auto found = std::ranges::find(parameters_, at(i));
    if (found == parameters_.end()) return false;
    if (at(i + 1) == "(")
      findings_.indexing_macros.emplace(at(macro_), found - parameters_.begin());
    return true;
  }

  int after_brackets(int i) const {
    for (int depth = 0; has(i); ++i) {
      if (is_one_of(at(i), {"(", "["})) ++depth;
      if (is_one_of(at(i), {")", "]"}) && --depth == 0) return i + 1;
    }
    return i;
  }

  bool is_indexed_by_macro(int i) const {
    if (!is_one_of(at(i - 1), {"(", ","}) || !is_one_of(at(i + 1), {")", ","})) return false;
    int position = 0;
    for (int depth = 0; has(--i);) {
      if (at(i) == "," && depth == 0) ++position;
      if (at(i) == ")") ++depth;
      if (at(i) == "(" && depth-- == 0)
        return findings_.indexing_macros.contains({at(i - 1), position});
    }
    return false;
  }

  // Follows indices and members to whatever is done with them.
  bool is_assigned(int i) const {
    const std::string_view before = at(i - 1);
    if (is_one_of(before, {"++", "--"})) return true;
    const bool same_line = directive_at(i - 1) == directive_at(i);
    if (same_line && is_identifier(before) && !is_one_of(before, {"else", "do"})) return false;
    for (++i; is_one_of(at(i), {"(", "[", "."}); i = at(i) == "." ? i + 2 : after_brackets(i)) {
      if (at(i) == "." && is_one_of(at(i + 1), {"assign", "mad", "msub"})) return true;
    }
    return assigns(at(i));
  }

  // Returns whether the word must be replaced by its array's object.
  bool note_word(int i) {
    const std::string_view word = at(i);
    text_.uses_index_vector |= word == "_";
    text_.uses_frame |= word == "_frame";
    text_.has_loop |= is_one_of(word, {"for", "while"});
    findings_.branches |= is_one_of(word, {"if", "for", "while", "switch", "return", "goto"});
    const auto found = text_.usage.find(word);
    if (found == text_.usage.end()) return false;

    Usage& usage = found->second;
    const bool described = at(i + 1) == "." && is_one_of(at(i + 2), {"shape", "size"});
    const bool as_array = described || at(i + 1) == "(" || is_indexed_by_macro(i);
    (as_array ? usage.as_array : usage.as_element) = true;
    usage.assigned |= is_assigned(i);
    usage.element_assigned |= !as_array && is_assigned(i);
    usage.addressed |= at(i - 1) == "&" && !is_identifier(at(i - 2));
    ++findings_.nmention[word];
    if (at(i + 1) == "=" && is_one_of(at(i - 1), {"", ";"}))
      findings_.plainly_assigned.insert(word);
    return described;
  }

  const std::string& source_;
  std::vector<Token> tokens_;
  MapText& text_;
  Findings& findings_;
  /// The name and the parameters of the latest macro.
  int macro_ = -1;
  std::vector<std::string_view> parameters_;
};

}  // namespace

MapText::MapText(std::string_view given_code, std::string_view given_extra_code,
                 const std::vector<std::string>& arrays)
    : code(normalised_code(given_code)), extra_code(normalised_code(given_extra_code)) {
  for (const std::string& name : arrays) usage[name] = {};
  Findings findings;
  compiled_extra_code = Scanner(extra_code, *this, findings).scan(true);
  compiled_code = Scanner(code, *this, findings).scan(false);
  for (const std::string_view name : findings.plainly_assigned) {
    usage.find(name)->second.only_overwritten = !findings.branches && findings.nmention[name] == 1;
  }
}

}  // namespace bifrost::detail
