#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost {

/// A sequence of known length whose parts can be read in any order, such as a file.
class Recording {
 public:
  virtual ~Recording() = default;

  virtual const Header& header() const = 0;
  virtual Index nframe() const = 0;

  /// The axes from the slowest to the fastest, as they are cheapest to read.
  virtual Shape storage_order() const;

  /// Announces, from one thread, the frames that the next reads will be in.
  virtual void will_read(Range /*frames*/) {}

  /// Fills `out`, which is dense in the storage order. Several threads call it at once.
  virtual void read(const Box& box, const ArrayView& out) const = 0;

  /// Appends the gaps in those frames, which `read` fills with zeros.
  virtual void collect_gaps(Range /*frames*/, std::vector<Gap>& /*gaps*/) const {}
};

}  // namespace bifrost
