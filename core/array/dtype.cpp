#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bit>
#include <charconv>

namespace bifrost {
namespace {

constexpr std::string_view kind_letters = "iuf";
constexpr std::string_view valid_types =
    "use i or u with 1, 2, 4, 8, 16, 32 or 64 bits, or f with 16, 32 or 64, and c in front for "
    "complex (such as ci8)";

bool is_valid(DType::Kind kind, int nbit) {
  return nbit >= (kind == DType::Kind::floating ? 16 : 1) && nbit <= 64 &&
         std::has_single_bit(static_cast<unsigned>(nbit));
}

}  // namespace

DType::DType(Kind kind, int component_nbit, bool complex)
    : kind_(kind), component_nbit_(static_cast<std::uint8_t>(component_nbit)), complex_(complex) {
  if (!is_valid(kind, component_nbit)) {
    detail::fail("there is no data type {}{}: {}", kind_letters[static_cast<int>(kind)],
                 component_nbit, valid_types);
  }
}

DType::DType(std::string_view name) : complex_(name.starts_with('c')) {
  const std::string_view real = name.substr(complex_ ? 1 : 0);
  const auto letter = real.empty() ? std::string_view::npos : kind_letters.find(real[0]);
  int nbit = 0;
  if (letter == std::string_view::npos ||
      std::from_chars(real.begin() + 1, real.end(), nbit).ptr != real.end() ||
      !is_valid(static_cast<Kind>(letter), nbit)) {
    detail::fail("there is no data type '{}': {}", name, valid_types);
  }
  kind_ = static_cast<Kind>(letter);
  component_nbit_ = static_cast<std::uint8_t>(nbit);
}

DType DType::as_floating() const {
  const bool wide = component_nbit_ > (is_floating() ? 32 : 24);
  return {Kind::floating, wide ? 64 : 32, complex_};
}

std::string DType::name() const {
  return fmt::format("{}{}{}", complex_ ? "c" : "", kind_letters[static_cast<int>(kind_)],
                     component_nbit());
}

}  // namespace bifrost
