#pragma once

#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail::search {

/// The latest cleaned samples of each channel, on the CPU or a GPU.
class History {
 public:
  History(Index nchan, Index capacity, Space space)
      : samples_("f32", {nchan, pitch_for(capacity)}, space), capacity_(capacity) {}

  /// How many samples have been added.
  Index end() const { return end_; }
  /// As [channel, time]. They must not straddle a multiple of the capacity.
  ArrayView view(Index first, Index count) const {
    return samples_.slice(1, first % capacity_, first % capacity_ + count);
  }
  /// Room for the next samples.
  ArrayView extend(Index count) { return view(std::exchange(end_, end_ + count), count); }

  /// A dense copy in host memory, with zeros for what it does not hold.
  const float* read(Range channels, Range times, Scratch& scratch) const;

 private:
  Array samples_;
  Index capacity_;
  Index end_ = 0;
};

}  // namespace bifrost::detail::search
