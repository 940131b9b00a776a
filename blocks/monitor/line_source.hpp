#pragma once

#include <bifrost/blocks/monitor/monitor.hpp>

namespace bifrost::detail::monitor {

/// Turns the frames of one sequence into the lines of numbers that a scope keeps.
class LineSource {
 public:
  using Give = FunctionRef<void(std::span<const float>)>;
  virtual ~LineSource() = default;

  virtual Index ncolumn() const = 0;
  /// How many lines cover the past that is to be shown.
  virtual Index nline() const = 0;
  /// The axes and titles, for the page.
  virtual Value::Map description() const = 0;

  /// Calls `give` with each line that is complete. A cell without a valid sample is NaN.
  virtual void add(const ReadGulp& gulp, bool is_lost, Give give) = 0;
};

/// The part of a description that tells of the stream, and of the times of lines of that length.
Value::Map describe_stream(const Header& header, Index line_nframe);
bool has_times(const Axis& frames);

/// A line is a whole image: the first product of one frame, averaged over the band. Null unless the
/// stream is real and has the axes l and m.
std::unique_ptr<LineSource> picture_source(const Header& header);

}  // namespace bifrost::detail::monitor
