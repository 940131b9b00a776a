#pragma once

#include <bifrost/blocks/monitor/line_source.hpp>

namespace bifrost::detail::monitor {

/// Averages the frames of one sequence into lines of a few hundred columns.
class LineMaker final : public LineSource {
 public:
  static constexpr Index most_ncolumn = 512;
  static constexpr Index most_nline = 512;

  LineMaker(const Header& header, const ScopeOptions& options);

  Index ncolumn() const override { return std::ssize(weights_); }
  Index nline() const override { return nline_; }
  Value::Map description() const override;
  void add(const ReadGulp& gulp, bool is_lost, Give give) override;

 private:
  Range channels_of(Index column) const;
  void add_values(const ArrayView& values, Index first_channel);
  void finish_line();

  Header header_;
  int frame_axis_;
  /// -1 if there is one column.
  int column_axis_;
  /// The part of a frame that is shown.
  Box shown_;
  Index nchan_;
  Index column_nchan_;
  bool squares_;
  Index line_nframe_ = 1;
  Index nline_ = most_nline;
  /// By channel.
  std::vector<double> sums_;
  /// By column: the valid frames.
  std::vector<double> weights_;
  std::vector<float> line_;
};

}  // namespace bifrost::detail::monitor
