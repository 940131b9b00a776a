#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/header/header.hpp>
#include <stop_token>

namespace bifrost {

/// A sequence whose parts can be read in any order, such as a file.
class Recording {
 public:
  virtual ~Recording() = default;

  virtual const Header& header() const = 0;
  virtual Index nframe() const = 0;

  /// The axes from the slowest to the fastest, as they are cheapest to read.
  virtual Shape storage_order() const;

  /// If positive, it is best read from start to end, about so many frames at a time.
  virtual Index window_nframe() const { return 0; }

  /// For one that is still being made: waits until `nframe` is at least `end`, or will rise no
  /// more, or a stop is requested.
  virtual void await_frames(Index /*end*/, const std::stop_token& /*stop*/) {}

  /// Announces, from one thread, the frames that the next reads will be in.
  virtual void will_read(Range /*frames*/) {}

  /// Fills `out`, which is dense in the storage order. Several threads call it at once.
  virtual void read(const Box& box, const ArrayView& out) const = 0;

  /// Appends the gaps in frames that have been announced. `read` fills them with zeros.
  virtual void collect_gaps(Range /*frames*/, std::vector<Gap>& /*gaps*/) const {}
};

}  // namespace bifrost
