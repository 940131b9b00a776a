#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace bifrost {

/// A data type, named by kind and bits per real component: "u2", "ci8", "cf32".
/// In packed types the first value sits in the highest bits of a byte.
class DType {
 public:
  enum class Kind : std::uint8_t { signed_integer, unsigned_integer, floating };

  /// f32.
  constexpr DType() = default;
  DType(Kind kind, int component_nbit, bool complex = false);
  DType(std::string_view name);
  DType(const char* name) : DType(std::string_view(name)) {}
  DType(const std::string& name) : DType(std::string_view(name)) {}

  template <class T>
  static DType of() {
    if constexpr (requires { typename T::value_type; }) {
      return of<typename T::value_type>().as_complex();
    } else {
      static_assert(std::is_arithmetic_v<T>);
      constexpr Kind kind = std::is_floating_point_v<T> ? Kind::floating
                            : std::is_signed_v<T>       ? Kind::signed_integer
                                                        : Kind::unsigned_integer;
      DType result;
      result.kind_ = kind;
      result.component_nbit_ = sizeof(T) * 8;
      return result;
    }
  }

  Kind kind() const { return kind_; }
  bool is_complex() const { return complex_; }
  bool is_floating() const { return kind_ == Kind::floating; }
  bool is_unsigned() const { return kind_ == Kind::unsigned_integer; }
  int ncomponent() const { return complex_ ? 2 : 1; }
  int component_nbit() const { return component_nbit_; }
  int element_nbit() const { return component_nbit_ * ncomponent(); }

  DType as_real() const { return with_complex(false); }
  DType as_complex() const { return with_complex(true); }
  DType with_complex(bool complex) const {
    DType result = *this;
    result.complex_ = complex;
    return result;
  }
  DType with_nbit(int component_nbit) const { return {kind_, component_nbit, complex_}; }
  /// The 32- or 64-bit floating type that suits these values.
  DType as_floating() const;

  std::string name() const;
  bool operator==(const DType&) const = default;

 private:
  Kind kind_ = Kind::floating;
  std::uint8_t component_nbit_ = 32;
  bool complex_ = false;
};

}  // namespace bifrost
