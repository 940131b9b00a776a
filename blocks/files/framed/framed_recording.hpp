#pragma once

#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/framed/set_window.hpp>

namespace bifrost::detail::framed {

/// Files of frames that each tell their time and source. A frame of the stream is a set of those:
/// their payloads end to end, by source. Its start and its end show what the file holds.
class FramedRecording : public JoinableRecording {
 public:
  std::string obstacle_to(const JoinableRecording& other) const final;
  Pointer joined(Pointer self, Pointer other) final;
  void rest() final;

  bool searches_for_gaps() const final { return true; }
  Index window_nframe() const final;
  void will_read(Range frames) final;
  void read(const Box& box, const ArrayView& out) const final;
  void collect_gaps(Range frames, std::vector<Gap>& gaps) const final;

 protected:
  FramedRecording(std::string format, InputFile file, Framing framing, const ReadOptions& options);

  /// Looks at the start and the end, and returns the mode of each source.
  std::map<Index, Word> survey();
  /// Once `header_` has its type and axes. `sources` has an entry for each slot, in rising order.
  void lay_out(std::vector<Index> sources, Index step_ticks, Index tick_rate);

  virtual Rational unix_time(Index ticks) const = 0;
  /// Such as "threads 0, 2".
  virtual std::string name_sources(const std::vector<Index>& sources) const;
  /// Those elements of a payload, in the header's type.
  virtual void decode(const std::byte* payload, Range elements, std::byte* out) const;

  FrameScanner scanner_;
  /// Between `survey` and `lay_out`: the frames at the start, in the order of the file.
  std::vector<Mark> head_;

 private:
  void check_clocks() const;
  Range find_extent() const;
  Index count_settled_sets() const;

  std::vector<Mark> tail_;
  std::map<Index, Word> modes_;
  SetGrid grid_;
  Index piece_size_ = 0;
  std::optional<SetWindow> window_;
};

}  // namespace bifrost::detail::framed
