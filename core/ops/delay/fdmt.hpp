#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost {

/// Channel c has the centre `first_freq + c * freq_step`, in any unit.
struct FdmtPlanOptions {
  Index nchan = 0;
  /// The number of rows. Row r has r samples of delay between the centres of the outer channels.
  Index max_delay = 0;
  double first_freq = 0;
  double freq_step = 0;
  double exponent = -2;
};

/// The fast dispersion measure transform of arrays. Call it from one thread at a time.
class Fdmt {
 public:
  explicit Fdmt(const FdmtPlanOptions& options);
  Fdmt(Fdmt&& other) noexcept;
  Fdmt& operator=(Fdmt&& other) noexcept;
  ~Fdmt();

  /// From real [..., nchan, time] to f32 [..., max_delay, time], where the arrays lie. Column t is
  /// the arrival in the highest channel. The last r columns of row r are left as they were, or with
  /// negative delays the first.
  void operator()(const ArrayView& in, const ArrayView& out, bool negative_delays = false);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bifrost
