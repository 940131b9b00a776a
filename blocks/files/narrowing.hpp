#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost::detail {

/// Puts values into a type that may hold fewer. Without a scale, it throws if any would change.
/// With one, it multiplies, rounds, and counts those that it clips.
class Narrowing {
 public:
  explicit Narrowing(std::optional<double> scale = std::nullopt);

  bool is_exact() const { return !scale_; }
  double scale() const { return scale_.value_or(1); }

  /// Integers are kept within `range`, if the type of `out` has more room than the file.
  void operator()(const ArrayView& in, const ArrayView& out,
                  std::optional<Range> range = std::nullopt);

  /// For a writer that rounds by itself.
  void count(Index nvalue, Index nclipped) {
    nvalue_ += nvalue;
    nclipped_ += nclipped;
  }
  /// Warns of what was clipped, and starts to count anew.
  void report(const std::string& file);

 private:
  std::optional<double> scale_;
  Index nvalue_ = 0;
  Index nclipped_ = 0;
};

/// The values of an integer type.
Range range_of(DType dtype);

}  // namespace bifrost::detail
