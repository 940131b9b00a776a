#pragma once

#include <bifrost/core/array/shape.hpp>

namespace bifrost::detail {

/// An endless list of independent values with unit variance, any part of which can be had at once.
/// They follow a normal distribution out to 4.3 standard deviations.
class NoiseStream {
 public:
  /// Streams with different names are independent.
  explicit NoiseStream(std::initializer_list<Index> name);

  /// `first` may be negative.
  void fill(Index first, Index count, float scale, float* out) const;

 private:
  std::uint64_t key_ = 0;
};

}  // namespace bifrost::detail
