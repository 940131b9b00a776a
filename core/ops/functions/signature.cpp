#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <bifrost/core/ops/functions/signature.hpp>
#include <map>
#include <ranges>
#include <utility>

namespace bifrost::detail {
namespace {

const std::vector<std::string> modifier_names{"real", "complex", "floating", "wide"};

const DType* find_placeholder(const TypeNames& placeholders, const std::string& letter) {
  const auto found = std::ranges::find(placeholders, letter, &TypeNames::value_type::first);
  return found == placeholders.end() ? nullptr : &found->second;
}

Declaration parse_declaration(std::span<const Token> words, bool allows_unnamed) {
  const std::string text(words.front().text.begin(), words.back().text.end());
  Declaration result;
  for (; words.size() > 2 && words[1].text == "("; words = words.subspan(2)) {
    const std::string& modifier = result.modifiers.emplace_back(words[0].text);
    if (std::ranges::count(modifier_names, modifier) == 0)
      fail("'{}' does nothing to a type{}", modifier, suggestion(modifier, modifier_names));
  }
  result.base = words.front().text;
  const std::size_t ntype = 1 + result.modifiers.size();
  const auto closes = [](const Token& word) { return word.text == ")"; };
  if ((words.size() != ntype + 1 && (words.size() != ntype || !allows_unnamed)) ||
      !std::ranges::all_of(words.subspan(1, ntype - 1), closes)) {
    fail("'{}' is not a type and a name, such as 'f32 x' or 'T x'", text);
  }
  if (words.size() > ntype) result.name = words.back().text;
  if (!result.has_placeholder() || result.base[0] < 'A' || result.base[0] > 'Z')
    declared_type(result.base);
  return result;
}

template <class... Types, class Visit>
bool with_type(DType dtype, Visit visit) {
  return ((dtype == DType::of<Types>() && (visit(Types()), true)) || ...);
}

template <class Visit>
bool with_number_type(DType dtype, Visit visit) {
  return with_type<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t, float, double, std::complex<float>,
                   std::complex<double>>(dtype, visit);
}

// Nothing if more than its rounding would be lost.
template <class To, class From>
std::optional<To> number_as(From number) {
  if constexpr (std::is_integral_v<To>) {
    if constexpr (std::is_integral_v<From>) {
      if (std::in_range<To>(number)) return static_cast<To>(number);
    }
  } else if constexpr (std::is_floating_point_v<To>) {
    if constexpr (std::is_arithmetic_v<From>) return static_cast<To>(number);
  } else {
    using Part = typename To::value_type;
    return To(static_cast<Part>(std::real(number)), static_cast<Part>(std::imag(number)));
  }
  return std::nullopt;
}

MapValue number_as(const MapValue& number, DType dtype, const std::string& name) {
  std::optional<MapValue> result;
  with_number_type(number.dtype(), [&](auto value) {
    std::memcpy(static_cast<void*>(&value), number.scalar_bytes().data(), sizeof value);
    with_number_type(dtype, [&]<class To>(To /*type*/) {
      if (const std::optional<To> converted = number_as<To>(value)) result = *converted;
    });
  });
  if (!result)
    fail("'{}' is {}, which cannot hold that {} number", name, dtype.name(), number.dtype().name());
  return *result;
}

void check_count(std::string_view what, std::size_t given,
                 const std::vector<Declaration>& declarations) {
  if (given == declarations.size()) return;
  std::vector<std::string> names;
  names.reserve(declarations.size());
  for (const Declaration& each : declarations) names.push_back(each.name);
  fail("its {} are {}, but the call has {}", what, join(names), given);
}

}  // namespace

DType declared_type(std::string_view name) {
  static const std::map<std::string_view, std::string_view> others{
      {"float", "f32"},   {"double", "f64"},  {"int", "i32"},        {"float16", "f16"},
      {"float32", "f32"}, {"float64", "f64"}, {"complex64", "cf32"}, {"complex128", "cf64"},
      {"int8", "i8"},     {"int16", "i16"},   {"int32", "i32"},      {"int64", "i64"},
      {"uint8", "u8"},    {"uint16", "u16"},  {"uint32", "u32"},     {"uint64", "u64"}};
  const auto found = others.find(name);
  return found == others.end() ? name : found->second;
}

DType wide_type(DType dtype) { return dtype.is_complex() ? DType("cf64") : dtype.with_nbit(64); }

DType Declaration::dtype(const TypeNames& placeholders) const {
  const DType* bound = has_placeholder() ? find_placeholder(placeholders, base) : nullptr;
  if (has_placeholder() && bound == nullptr)
    fail("no argument is a plain {0}, so nothing tells what {0} is", base);
  DType result = bound != nullptr ? *bound : declared_type(base);
  for (const auto& modifier : std::views::reverse(modifiers)) {
    result = modifier == "floating" ? result.as_floating()
             : modifier == "wide"   ? wide_type(result)
                                    : result.with_complex(modifier == "complex");
  }
  return result;
}

std::string Declaration::type_text() const {
  return join(modifiers, "(") + (modifiers.empty() ? "" : "(") + base +
         std::string(modifiers.size(), ')');
}

std::vector<Declaration> parse_declarations(std::string_view text, bool allows_unnamed) {
  const std::string code = normalised_code(text);
  const std::vector<Token> tokens = split_tokens(code);
  std::vector<Declaration> result;
  for (auto begin = tokens.begin(); begin != tokens.end();) {
    const auto end = std::find_if(begin, tokens.end(), [](const Token& token) {
      return token.text == "," || token.text == ";";
    });
    const bool is_alone = result.empty() && tokens.end() - end <= 1;
    if (end != begin) result.push_back(parse_declaration({begin, end}, allows_unnamed && is_alone));
    begin = end == tokens.end() ? end : end + 1;
  }
  return result;
}

Signature::Signature(std::string_view inputs, std::string_view outputs)
    : inputs_(concerning("inputs", [&] { return parse_declarations(inputs); })),
      outputs_(concerning("outputs", [&] { return parse_declarations(outputs); })) {
  if (inputs_.empty() || outputs_.empty())
    fail("there must be inputs and outputs, such as 'T x' and 'T y'");
  std::vector<std::string> names;
  for (const std::vector<Declaration>* list : {&inputs_, &outputs_}) {
    for (const Declaration& each : *list) names.push_back(each.name);
  }
  check_names(names);
}

Signature::Call Signature::match(const std::vector<MapValue>& inputs,
                                 const std::vector<ArrayView>& outputs) const {
  check_count("inputs", inputs.size(), inputs_);
  if (!outputs.empty()) check_count("outputs", outputs.size(), outputs_);
  Call call;
  const auto offer = [&](const Declaration& declared, DType dtype) {
    if (declared.has_placeholder() && declared.modifiers.empty() &&
        find_placeholder(call.placeholders, declared.base) == nullptr)
      call.placeholders.emplace_back(declared.base, dtype);
  };
  // A number follows the arrays, so that 2 can go with floats.
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].array()) offer(inputs_[i], inputs[i].dtype());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) offer(outputs_[i], outputs[i].dtype());
  for (std::size_t i = 0; i < inputs.size(); ++i) offer(inputs_[i], inputs[i].dtype());

  const auto check = [&](const Declaration& declared, DType given) {
    if (const DType wanted = declared.dtype(call.placeholders); wanted != given) {
      fail("'{}' is {}, but must be {}{}: convert it with astype", declared.name, given.name(),
           wanted.name(), declared.has_placeholder() ? ", as " + declared.type_text() + " is" : "");
    }
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Declaration& declared = inputs_[i];
    if (inputs[i].array()) {
      check(declared, inputs[i].dtype());
      call.inputs.emplace_back(declared.name, inputs[i].array()->read_only());
    } else {
      call.inputs.emplace_back(
          declared.name, number_as(inputs[i], declared.dtype(call.placeholders), declared.name));
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check(outputs_[i], outputs[i].dtype());
    if (!outputs[i].is_writable()) fail("'{}' is read-only", outputs_[i].name);
  }
  for (const Declaration& each : outputs_)
    call.output_types.push_back(each.dtype(call.placeholders));
  return call;
}

}  // namespace bifrost::detail
