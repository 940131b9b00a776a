#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/header/header.hpp>

namespace bifrost::detail {

/// A stream's axes in the order that a file format needs, however the stream has them.
class Arrangement {
 public:
  Arrangement() = default;
  /// "time" stands for the frame axis. A label that the stream lacks gets length 1. Any other axis
  /// must have length 1, and passes its coordinate on as `delete_axis` does.
  Arrangement(const Header& input, const std::vector<std::string>& labels, std::string_view format);

  /// All axes, with the frame axis moved to the front.
  static Arrangement frames_first(const Header& input);

  const Header& header() const { return header_; }
  /// Whether the stream really has that axis.
  bool has(std::string_view label) const {
    return sources_[header_.index_of(std::string(label))] >= 0;
  }
  ArrayView arrange(const ArrayView& data) const;
  Box arrange(const Box& box) const;

 private:
  Header header_;
  Shape sources_;
};

/// The frame axis, then any fine_time, then the other axes as they come.
Shape time_major_order(const Header& header);

/// The scale of the frame axis in seconds. Throws, naming the format that needs it, if it has none.
Scale times_of(const Header& header, std::string_view format);

/// The centre and width in MHz of a band whose axis is gone.
std::optional<Scale> band_from_keys(const Header& header);

/// The channels in MHz, from the `freq` axis, or from those keys if there is only one.
std::optional<Scale> band_of(const Header& header);

/// Throws, saying what would help, if the stream holds voltages.
void require_powers(const Header& header, std::string_view format);

/// The times of single samples, where a frame may hold several on a `fine_time` axis. Throws unless
/// those run on from frame to frame.
Scale sample_times_of(const Header& header, std::string_view format);

/// The largest divisor of `count` that is at most `most` and a multiple of `unit`; 0 if none is.
Index largest_divisor(Index count, Index most, Index unit = 1);

/// Visits runs of whole entries of the first axis, each of about a mebibyte or of one entry.
template <class Visit>
void for_each_chunk(const ArrayView& data, const Visit& visit) {
  if (data.size() == 0) return;
  const Index count = data.shape()[0];
  const Index step = std::max<Index>(1, (Index{1} << 18) / (data.size() / count));
  for (Index i = 0; i < count; i += step) visit(data.slice(0, i, std::min(count, i + step)));
}

}  // namespace bifrost::detail
