#pragma once

#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/blocks/pipeline/run/host_stage.hpp>
#include <bifrost/core/ops/plan/gap_map.hpp>
#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/storage.hpp>
#include <bifrost/rings/writer.hpp>

// A block's ends of its rings, which turn bytes into frames.
namespace bifrost::detail {

/// Where the frames of a header lie in a ring.
class FrameLayout {
 public:
  FrameLayout() = default;
  FrameLayout(const Header& header, Space space);

  Index frame_nbyte() const { return frame_nbyte_; }
  Index nringlet() const { return nringlet_; }
  int frame_axis() const { return frame_axis_; }
  ArrayView view(Rows rows, Index nframe) const;

 private:
  DType dtype_;
  Space space_ = Space::system;
  Shape shape_;
  Shape strides_;
  int frame_axis_ = 0;
  Index frame_nbyte_ = 1;
  Index nringlet_ = 1;
};

class Input {
 public:
  Input(Node& owner, const Edge& edge, ReadGulp& gulp);
  ~Input();

  /// False when there are no more.
  bool open_next_sequence();
  void close_sequence();
  /// As the views show it.
  const Header& header() const { return header_; }

  /// Has the ring sized for gulps of that many frames.
  void expect(Index nframe, Index overlap_nframe = 0);
  /// The gulp is short, or empty, at the end of the sequence.
  const ReadGulp& acquire(Index first_frame, Index nframe);
  /// Waits for only one frame. The gulp is empty at the end of the sequence.
  const ReadGulp& acquire_up_to(Index first_frame, Index nframe);
  void shorten(Index nframe);
  void count(Index nframe) {
    owner_.counters.count_input(nframe, lost_ ? 0 : 8 * layout_.frame_nbyte() * layout_.nringlet());
  }
  /// Whether the writer overran all of the gulp.
  bool lost() const { return lost_; }

  /// That of its gulps, which need not be the ring's.
  Space space() const { return space_; }
  const Ring& ring() const { return edge_.ring(); }
  int reader_id() const { return reader_.id(); }
  std::shared_ptr<void> memory() const {
    return rows_.data == span_.data() ? span_.memory() : private_copy_.memory();
  }

 private:
  Rows copy_what_survives(Index first_frame, Index nframe);
  void collect_gaps(Range frames);

  Node& owner_;
  const Edge& edge_;
  ReadGulp& gulp_;
  Space space_;
  /// Whether the block cannot reach the ring's memory.
  bool out_of_reach_;
  RingReader reader_;
  ReadSpan span_;
  Header header_;
  FrameLayout layout_;
  std::optional<GapMap> views_;
  Rows rows_;
  SpanBuffer private_copy_;
  Index loss_counted_to_ = 0;
  bool lost_ = false;
};

class Output {
 public:
  Output(Node& owner, int index, WriteGulp& gulp);

  /// Fills in what a source may leave out of its header.
  static void complete_source_header(Header& header, const Node& source);

  void begin_sequence(Header header, Index span_nframe);
  void end_sequence();
  const Header& header() const { return header_; }
  RingWriter& writer() { return writer_; }
  std::shared_ptr<void> memory() const {
    return stage_ ? stage_->memory() : span_ ? span_->memory() : nullptr;
  }

  WriteGulp& reserve(Index nframe);
  /// Adds a gap that the data already reflect.
  void note_gap(const Gap& gap) { gulp_.gaps_.push_back(gap); }
  void commit();

 private:
  Node& owner_;
  int index_;
  WriteGulp& gulp_;
  Space space_;
  /// Only for a block that cannot reach the ring's memory.
  std::optional<HostStage> stage_;
  RingWriter writer_;
  std::optional<WriteSpan> span_;
  Header header_;
  FrameLayout layout_;
};

// These show a header in the pipeline's status.
void publish_header(const Edge& edge, const Header& header);
void publish_header(Node& node, int output, const Header& header);

}  // namespace bifrost::detail
