#pragma once

#include <bifrost/core/ops/plan/plan.hpp>

// Filters along time: the frame axis of a stream, or the first axis of an array.
namespace bifrost {

/// y[m] = sum over c of coeffs[c] x[m * decim - (ntap - 1) + c], so the last coefficient takes the
/// newest sample. Zeros come before the first. Sums are in double precision, and integers are not
/// rescaled.
struct FirOptions {
  /// Real, as [ntap] for one filter, or [ntap, ...] with a length of 1 where entries share one.
  Array coeffs{};
  Index decim = 1;
};

void extend(Plan& plan, const FirOptions& options);

inline Array fir(const ArrayView& in, const FirOptions& options) {
  return prepare(in, options)(in);
}
inline void fir(const ArrayView& in, const ArrayView& out, const FirOptions& options) {
  prepare(in, options)(in, out);
}

/// The same filter over arrays that follow one another. Call it from one thread at a time.
class Fir {
 public:
  explicit Fir(const ArrayView& coeffs, Index decim = 1);

  /// Copies them. The past is kept only if that is asked for and their number stays.
  void set_coeffs(const ArrayView& coeffs, bool keep_state = false);
  void reset_state() { history_ = {}; }

  /// `decim` must divide the length of `in`. It works where `out` lies, which is floating.
  void operator()(const ArrayView& in, const ArrayView& out);

 private:
  Array coeffs_;
  Index decim_;
  /// The last ntap - 1 frames, in double precision.
  Array history_;
};

/// The front of a polyphase filter bank, to go between `split_axis` and `fft`: frame m is the
/// weighted sum of frames m to m + ntap - 1. Integers are first scaled to +-1, as by `fft`.
struct PolyphaseOptions {
  Index ntap = 4;
  /// The samples of one transform.
  AxisRef axis = "fine_time";
  /// What tapers the sinc: hamming, hann, blackman or rectangular.
  std::string window = "hamming";
  /// In place of those, weights for ntap transforms' worth of samples, the oldest first.
  Array coeffs{};
};

void extend(Plan& plan, const PolyphaseOptions& options);

inline Array polyphase(const ArrayView& in, const PolyphaseOptions& options) {
  return prepare(in, options)(in);
}
inline void polyphase(const ArrayView& in, const ArrayView& out, const PolyphaseOptions& options) {
  prepare(in, options)(in, out);
}

}  // namespace bifrost
