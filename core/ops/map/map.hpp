#pragma once

#include <bifrost/core/array/array.hpp>
#include <complex>
#include <cstring>
#include <vector>

namespace bifrost {

/// An array or a number, for `map`. A number keeps its C++ type, so write `2.5F` for a float.
class MapValue {
 public:
  MapValue(const ArrayView& array) : array_(array), dtype_(array.dtype()) {}
  MapValue(const Array& array) : array_(array), owner_(array), dtype_(array.dtype()) {}

  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
  MapValue(T number) : dtype_(DType::of<T>()) {
    std::memcpy(scalar_.data(), &number, sizeof(number));
  }
  template <class T>
    requires(std::is_floating_point_v<T> && sizeof(T) <= 8)
  MapValue(std::complex<T> number) : dtype_(DType::of<std::complex<T>>()) {
    std::memcpy(scalar_.data(), &number, sizeof(number));
  }

  /// An array whose last axis, which must be contiguous, makes each element a vector.
  static MapValue vectors(MapValue array);

  DType dtype() const { return dtype_; }
  /// Nothing for a number.
  const std::optional<ArrayView>& array() const { return array_; }
  bool holds_vectors() const { return holds_vectors_; }
  const std::array<std::byte, 16>& scalar_bytes() const { return scalar_; }

 private:
  std::optional<ArrayView> array_;
  Array owner_;
  DType dtype_;
  bool holds_vectors_ = false;
  std::array<std::byte, 16> scalar_{};
};

/// Values by the names that the code knows them by.
using MapValues = std::vector<std::pair<std::string, MapValue>>;

struct MapOptions {
  /// A name for the index on each axis.
  std::vector<std::string> axis_names{};
  /// The indices to run over. By default, what all the arrays broadcast to.
  std::optional<Shape> shape{};
  /// What errors and lists of the kernel cache call it.
  std::string func_name{};
  /// Functions and macros, which are placed before the code.
  std::string extra_code{};
};

/// Runs C++ statements once for each index, in no defined order: on a GPU, queued, if the arrays
/// are in `cuda`, and otherwise on all cores. docs/map.md describes the language.
void map(std::string_view code, const MapValues& data, const MapOptions& options = {});

}  // namespace bifrost
