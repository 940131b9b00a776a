#pragma once

#include <bifrost/core/ops/functions/results.hpp>

// NumPy's reductions, with its types and its treatment of NaN, where the array lies.
namespace bifrost {

enum class Statistic : std::uint8_t {
  sum,
  product,
  min,
  max,
  /// The first such place, counted through the reduced axes with the last fastest.
  argmin,
  argmax,
  mean,
  variance,
  deviation,
  /// These leave NaNs out.
  nan_mean,
  nan_variance,
  nan_deviation,
};

/// A variance divides by the count less `ddof`.
Array statistic(Statistic which, const ArrayView& in, const Over& over = {}, double ddof = 0);
/// Converts the result to the type of `out`.
void statistic(Statistic which, const ArrayView& in, const ArrayView& out, const Over& over,
               double ddof = 0);

/// The exponentials of real numbers, scaled to add up to 1 over the axes. `out` may be `in`.
void softmax(const ArrayView& in, const ArrayView& out, const Over& over);
Array softmax(const ArrayView& in, const Over& over = {});

}  // namespace bifrost
