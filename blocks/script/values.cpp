#include <bifrost/blocks/script/formula.hpp>
#include <bifrost/blocks/script/values.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <charconv>
#include <cmath>

namespace bifrost::detail::script {
namespace {

constexpr int most_depth = 32;
constexpr Index most_nvalue = 1'000'000;
constexpr std::size_t longest_text = 1 << 20;

std::optional<Value> number_in(std::string text, bool wants_whole) {
  if (name_length(text) > 0) return std::nullopt;
  std::erase(text, '_');
  if (std::int64_t value = 0; text.starts_with("0x") && text.size() > 2 &&
                              std::from_chars(&text[2], &text[text.size()], value, 16) ==
                                  std::from_chars_result{&text[text.size()], {}})
    return value;
  if (const auto whole = parse_integer(text);
      whole && (wants_whole || text.find_first_of(".eE") == std::string::npos))
    return *whole;
  if (const auto number = parse_number(text)) return *number;
  return std::nullopt;
}

std::optional<Value> size_in(const std::string& text) {
  constexpr std::string_view prefixes = "kmgt";
  const std::string lower = lower_case(text);
  const std::size_t at = lower.find_first_of(prefixes);
  if (at == std::string::npos) return number_in(text, true);
  const std::string ending = lower.substr(at + 1);
  const double nbyte = std::ldexp(parse_number(lower.substr(0, at)).value_or(-1),
                                  10 * static_cast<int>(prefixes.find(lower[at]) + 1));
  if (nbyte < 0 || nbyte > 0x1p60 || (!ending.empty() && ending != "b" && ending != "ib"))
    return std::nullopt;
  return std::llround(nbyte);
}

std::optional<Value> flag_in(const std::string& text, bool takes_words) {
  const std::string word = lower_case(text);
  if (word == "true" || (takes_words && (word == "yes" || word == "on"))) return true;
  if (word == "false" || (takes_words && (word == "no" || word == "off"))) return false;
  return std::nullopt;
}

// Such as 196e6/8192, or what `$n * 2` has become.
std::optional<Value> sum_in(const std::string& text, bool wants_whole) {
  try {
    return number_in(evaluate_formula(text, [](const std::string&) { return Value(); }).to_json(),
                     wants_whole);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// What fits no other reading stays text, and whatever takes it then says what it expected.
Value scalar_of(const std::string& text, Reading reading, bool is_quoted) {
  switch (reading) {
    case Reading::text: return text;
    case Reading::flag: return flag_in(text, true).value_or(text);
    case Reading::size: return size_in(text).value_or(text);
    case Reading::any:
      return is_quoted ? text
                       : flag_in(text, false).value_or(number_in(text, false).value_or(text));
    default: break;
  }
  const bool wants_whole = reading == Reading::integer;
  if (const auto number = number_in(text, wants_whole)) return *number;
  return sum_in(text, wants_whole).value_or(text);
}

struct Reference {
  std::string_view inside;
  /// With the dollar sign and any brackets.
  std::size_t length;
};

Reference reference_at(std::string_view text) {
  if (const std::size_t length = name_length(text.substr(1)))
    return {text.substr(1, length), length + 1};
  const std::string_view brackets = text.starts_with("$(")   ? "()"
                                    : text.starts_with("${") ? "{}"
                                                             : "";
  if (brackets.empty()) fail("a $ starts $name or $(formula): write $$ for the sign itself");
  int depth = 0;
  for (std::size_t i = 1; i < text.size(); ++i) {
    depth += text[i] == brackets[0] ? 1 : text[i] == brackets[1] ? -1 : 0;
    if (depth == 0) return {trim(text.substr(2, i - 2)), i + 1};
  }
  fail("'{}' lacks its closing {}", text, brackets[1]);
}

}  // namespace

Reading reading_of(const Parameter& parameter) {
  constexpr std::string_view list = "list of ";
  const std::string type =
      parameter.type.substr(parameter.type.starts_with(list) ? list.size() : 0);
  if (type == "text" || type == "dtype" || type == "space") return Reading::text;
  if (type == "integer") return parameter.unit == "bytes" ? Reading::size : Reading::integer;
  return type == "bool"                              ? Reading::flag
         : type == "number" || type.starts_with('[') ? Reading::number
                                                     : Reading::any;
}

Values::Values(const Yaml& declared, const std::map<std::string, std::string>& settings,
               Placement placement)
    : placement_(std::move(placement)) {
  std::vector<std::string> names;
  for (const auto& [name, node] : declared ? declared.entries() : decltype(declared.entries())()) {
    if (name.empty() || name_length(name) != name.size())
      node.refuse("a variable's name has only letters, digits and _, and starts with no digit");
    variables_.emplace(name, Variable{node});
    names.push_back(name);
  }
  for (const auto& [name, text] : settings) {
    if (!variables_.contains(name))
      fail("--set {}: the file has no such variable{}", name, suggestion(name, names));
    variables_.at(name).setting = text;
  }
}

Value Values::read(const Yaml& node, Reading reading) {
  depth_ = 0;
  try {
    return evaluate(node, reading, true);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("line ")) throw;
    node.refuse(error.what());
  }
}

Value Values::evaluate(const Yaml& node, Reading reading, bool expands) {
  if (++nvalue_ > most_nvalue) fail("the file stands for more than {} values", most_nvalue);
  if (++depth_ > most_depth) fail("values are nested more than {} deep", most_depth);
  Value result;
  if (node.is_map()) {
    Value::Map map;
    for (const auto& [key, item] : node.entries()) map[key] = evaluate(item, reading, expands);
    result = std::move(map);
  } else if (node.is_list()) {
    Value::List list;
    for (const Yaml& item : node.items()) list.push_back(evaluate(item, reading, expands));
    result = std::move(list);
  } else if (node) {
    const std::string text = node.text();
    nvalue_ += std::ssize(text) / 16;
    result = expands ? expand(text, reading, node.is_quoted())
                     : scalar_of(text, reading, node.is_quoted());
  }
  --depth_;
  return result;
}

Value Values::expand(std::string_view text, Reading reading, bool is_quoted) {
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    if (rest[0] != '$' || rest.starts_with("$$")) {
      result += rest[0];
      rest.remove_prefix(rest[0] == '$' ? 2 : 1);
      continue;
    }
    const Reference found = reference_at(rest);
    if (found.length == text.size()) return reference(found.inside, reading);
    const Value part = reference(found.inside, Reading::text);
    if (!part.is_text())
      fail("{} is {}, which cannot be part of a text", found.inside, part.to_json());
    result += part.as_text();
    if (result.size() > longest_text) fail("a text may have {} bytes", longest_text);
    rest.remove_prefix(found.length);
  }
  return scalar_of(result, reading, is_quoted);
}

Value Values::reference(std::string_view inside, Reading reading) {
  if (!inside.empty() && name_length(inside) == inside.size())
    return variable(std::string(inside), reading);
  const Value number = evaluate_formula(
      inside, [&](const std::string& name) { return variable(name, Reading::number); });
  return scalar_of(number.to_json(), reading, false);
}

Value Values::variable(const std::string& name, Reading reading) {
  if (!variables_.contains(name)) {
    if (name == "rank" || name == "nrank") {
      return scalar_of(std::to_string(name == "rank" ? placement_.rank() : placement_.nrank()),
                       reading, false);
    }
    std::vector<std::string> names;
    for (const auto& entry : variables_) names.push_back(entry.first);
    fail("there is no variable '{}'{}", name,
         names.empty() ? ": declare it under variables" : suggestion(name, names));
  }
  Variable& found = variables_.at(name);
  if (const auto& text = found.setting) {
    nvalue_ += std::ssize(*text) / 16;
    const bool is_group = (text->starts_with('[') && text->ends_with(']')) ||
                          (text->starts_with('{') && text->ends_with('}'));
    if (!is_group) return scalar_of(*text, reading, false);
    return concerning("--set " + name,
                      [&] { return evaluate(Yaml::parse(*text), reading, false); });
  }
  if (!found.node) fail("{0} has no value: give it with --set {0}=...", name);
  if (std::exchange(found.is_being_read, true)) fail("{} is defined by way of itself", name);
  try {
    Value value = evaluate(found.node, reading, true);
    found.is_being_read = false;
    return value;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("line ")) throw;
    found.node.refuse(error.what());
  }
}

}  // namespace bifrost::detail::script
