#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/host/worker_pool.hpp>

namespace bifrost::bench {

/// The FDMT as it is usually written: each level in turn, over all of the time. Its additions are
/// vectorised, its rows are shared among the threads, and its buffers are made in advance.
class PlainFdmt {
 public:
  /// The number of channels is a power of two, and they rise in frequency.
  PlainFdmt(Index nchan, Index nsample, Index ndelay, double first_mhz, double step_mhz);

  /// From [channel, time] to [delay, time at the lowest channel].
  ArrayView run(const ArrayView& in, WorkerPool& pool);

 private:
  struct Merge {
    Index lower;
    Index upper;
    Index delay;
  };
  Index nsample_;
  std::vector<std::vector<Merge>> levels_;
  std::array<Array, 2> buffers_;
};

}  // namespace bifrost::bench
