#pragma once

#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail {

/// out[t, f, i] = factors[f, i] in[t + shifts[i], f, i], where input i is a station and a
/// polarisation.
class Correction {
 public:
  /// `factors` is cf32 or f32 [freq, station, pol], in host memory.
  Correction(const Array& factors, std::vector<std::int64_t> shifts, Space space);

  /// Both are [time, freq, station, pol], and `out` has the type of the factors.
  void apply(const ArrayView& in, const ArrayView& out, WorkerPool& pool) const;

 private:
  void apply_to_tile(const ArrayView& in, const ArrayView& out, const Box& box) const;

  Array factors_;
  std::vector<std::int64_t> shifts_;
  Array shifts_on_gpu_;
};

}  // namespace bifrost::detail
