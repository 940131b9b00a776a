#include <bifrost/blocks/script/formula.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <charconv>
#include <cmath>

namespace bifrost::detail::script {
namespace {

Value combined(const Value& left, std::string_view sign, const Value& right) {
  const double a = left.as_number();
  const double b = right.as_number();
  if (b == 0 && (sign[0] == '/' || sign == "%")) fail("it divides by zero");
  const double result = sign == "+"    ? a + b
                        : sign == "-"  ? a - b
                        : sign == "*"  ? a * b
                        : sign == "/"  ? a / b
                        : sign == "//" ? std::floor(a / b)
                                       : a - b * std::floor(a / b);
  const bool is_whole = left.is_integer() && right.is_integer() && result == std::floor(result);
  if (!std::isfinite(result) ||
      (is_whole && std::max({std::abs(result), std::abs(a), std::abs(b)}) >= 0x1p53))
    fail("it is too large to work out exactly");
  return is_whole ? Value(static_cast<std::int64_t>(result)) : result;
}

class Formula {
 public:
  Formula(std::string_view text, FunctionRef<Value(const std::string&)> variable)
      : rest_(text), variable_(variable) {}

  Value whole() {
    Value result = sum();
    if (!trim(rest_).empty()) fail("expected one of + - * / // % at '{}'", rest_);
    return result;
  }

 private:
  /// Empty if none of them comes next.
  std::string_view take(std::initializer_list<std::string_view> signs) {
    rest_ = trim(rest_);
    const auto* found =
        std::ranges::find_if(signs, [&](auto sign) { return rest_.starts_with(sign); });
    if (found == signs.end()) return "";
    rest_.remove_prefix(found->size());
    return *found;
  }

  Value sum() {
    Value result = product();
    for (auto sign = take({"+", "-"}); !sign.empty(); sign = take({"+", "-"}))
      result = combined(result, sign, product());
    return result;
  }

  Value product() {
    Value result = factor();
    for (auto sign = take({"*", "//", "/", "%"}); !sign.empty(); sign = take({"*", "//", "/", "%"}))
      result = combined(result, sign, factor());
    return result;
  }

  Value factor() {
    constexpr int most_factors = 200;
    if (++nfactor_ > most_factors) fail("it has more than {} parts", most_factors);
    if (const auto sign = take({"+", "-"}); !sign.empty()) return combined(0, sign, factor());
    take({"$"});
    if (!take({"("}).empty()) {
      Value inner = sum();
      if (take({")"}).empty()) fail("expected ) at '{}'", rest_);
      return inner;
    }
    if (const std::string name(rest_.substr(0, name_length(rest_))); !name.empty()) {
      rest_.remove_prefix(name.size());
      Value value = variable_(name);
      if (!value.is_number()) fail("{} is {}, which is not a number", name, value.to_json());
      return value;
    }
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc()) fail("expected a number or a variable at '{}'", rest_);
    const std::string_view digits(rest_.begin(), end);
    rest_.remove_prefix(digits.size());
    const auto whole = digits.find_first_of(".eE") == std::string_view::npos ? parse_integer(digits)
                                                                             : std::nullopt;
    return whole ? Value(*whole) : number;
  }

  std::string_view rest_;
  FunctionRef<Value(const std::string&)> variable_;
  int nfactor_ = 0;
};

}  // namespace

std::size_t name_length(std::string_view text) {
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  if (text.empty() || !is_letter(text[0])) return 0;
  return std::ranges::find_if(text, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }) -
         text.begin();
}

Value evaluate_formula(std::string_view text, FunctionRef<Value(const std::string&)> variable) {
  return concerning(fmt::format("$({})", text), [&] { return Formula(text, variable).whole(); });
}

}  // namespace bifrost::detail::script
