#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/shared/sharing.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/rings/shared/names.hpp>
#include <bifrost/rings/shared/shared_ring.hpp>

namespace bifrost {
namespace detail {
namespace {

class AttachBlock final : public SourceBlock {
 public:
  explicit AttachBlock(AttachOptions options) : options_(std::move(options)) {
    shared::check_ring_name(options_.ring_name);
    shared::user_called(options_.user);
    require_within("timeout_s", options_.timeout_s, 0, 1e9);
  }

  std::string type() const override { return "attach"; }

  std::optional<Header> next_sequence() override {
    // A check must not count as a reader that the writer waits for.
    if (mode() == RunMode::check) return std::nullopt;
    std::optional<Header> header;
    if (!stop_token().stop_requested())
      header = until_the_end<std::optional<Header>>([&] { return open_sequence(); });
    is_in_sequence_ = header.has_value();
    if (!header) leave();
    return header;
  }

  void on_sequence_end() override { is_in_sequence_ = false; }
  // So that it gets to leave after a stop: the writer may be waiting for that.
  bool holds_data() const override { return reader_ && !is_in_sequence_; }

  std::optional<Loan> loan() override {
    return options_.copy ? std::nullopt : std::optional(Loan{&*reader_, origin_});
  }

  Index on_data(WriteGulp& out) override {
    return until_the_end<Index>([&] { return copy_frames(out); });
  }

  // After a failure, the next blocks may be reading the writer's memory until then.
  void on_run_end() noexcept override { leave(); }

  Value::Map counters() const override {
    return {{"frames_copied", ncopied_.load()}, {"frames_not_kept", nlost_.load()}};
  }

 private:
  void leave() {
    stopper_.reset();
    reader_.reset();
  }

  template <class Result>
  Result until_the_end(FunctionRef<Result()> read) {
    try {
      return is_left_behind_ ? Result() : read();
    } catch (const Cancelled&) {
      if (cancel_token().stop_requested()) throw;
    } catch (const LeftBehind& error) {
      warn("{}: {}", name(), error.what());
      nlost_ += error.unread_nbyte() / frame_nbyte_;
      is_left_behind_ = true;
    }
    return Result();
  }

  void attach() {
    const Waiting waiting(WaitFor::input);
    // A stream that is only looked at must not be held up.
    AttachRingOptions wish{
        options_.ring_name, options_.user, Guarantee{is_guaranteed() && mode() == RunMode::run},
        options_.timeout_s, stop_token(),  true};
    try {
      reader_ = attach_ring(wish);
    } catch (const GuaranteeRefused& refusal) {
      log(Severity::notice,
          fmt::format("{}: {}, so what is overrun will be flagged", name(), refusal.what()));
      wish.guarantee = Guarantee::overrunnable;
      reader_ = attach_ring(wish);
    }
    stopper_.emplace(stop_token(), [this] { reader_->cancel(); });
  }

  std::optional<Header> open_sequence() {
    if (!reader_) attach();
    if (!reader_->open_next()) return std::nullopt;
    nlost_ += reader_->skipped_nframe();
    const SequenceInfo& info = reader_->sequence();
    Header header = concerning(fmt::format("the header in ring '{}'", options_.ring_name),
                               [&] { return Header::from_json(info.header); });
    if (header.frame_nbit() != 8 * info.frame_nbyte || header.nringlet() != info.nringlet ||
        header.frame_axis() != info.frame_axis)
      fail("the frames in ring '{}' are not those of {}", options_.ring_name, header.summary());
    frame_nbyte_ = info.frame_nbyte;
    origin_ = divide_up(reader_->written_at_attach().value_or(0), frame_nbyte_);
    if (origin_ > 0) {
      // The tag may count the first frame, and a file of that name may hold an earlier visit.
      header.time_tag.reset();
      header.name += fmt::format("+{}", origin_);
    }
    if (auto& scale = header.axes[info.frame_axis].scale) scale->offset = scale->at(origin_);
    // The writer has room for a span as large as its own, but perhaps for no more.
    most_nframe_ = std::max<Index>(1, reader_->writer_sizes().span_nbyte / info.frame_nbyte);
    return header;
  }

  Index copy_frames(WriteGulp& out) {
    const SequenceInfo& info = reader_->sequence();
    const int axis = info.frame_axis;
    const Index first = origin_ + out.first_frame();
    const ReadSpan span = reader_->acquire(first * info.frame_nbyte,
                                           std::min(out.nframe(), most_nframe_) * info.frame_nbyte);
    const Index nframe = (span.skipped_nbyte() + span.size()) / info.frame_nbyte;
    // The gaps go first, because they are forgotten when their frames are overwritten.
    gaps_.clear();
    span.collect_gaps(gaps_);
    const ArrayView& frames = out.data();
    const Index stride =
        axis == 0 ? 0 : frames.strides()[axis - 1] * frames.dtype().element_nbit() / 8;
    const Index overwritten = span.copy_to(frames.data() + span.skipped_nbyte(), stride);
    const Index nlost = divide_up(span.skipped_nbyte() + overwritten, info.frame_nbyte);
    if (nlost > 0) out.flag_frames(0, std::min(nlost, nframe));
    std::vector<Gap> kept;
    for (const Gap& gap : gaps_) append_gap(kept, gap, axis, {first + nlost, first + nframe});
    for (Gap& gap : kept) {
      gap.box.begin[axis] -= origin_;
      out.flag(gap);
    }
    nlost_ += nlost;
    ncopied_ += nframe - nlost;
    return nframe;
  }

  AttachOptions options_;
  std::optional<RingReader> reader_;
  std::optional<std::stop_callback<std::function<void()>>> stopper_;
  /// The writer's number of this sequence's first frame.
  Index origin_ = 0;
  Index most_nframe_ = 1;
  Index frame_nbyte_ = 1;
  bool is_in_sequence_ = false;
  bool is_left_behind_ = false;
  std::vector<Gap> gaps_;
  std::atomic<Index> ncopied_ = 0;
  std::atomic<Index> nlost_ = 0;
};

const Registration attach_type =
    Declare<AttachOptions>("attach", BlockKind::source,
                           "Reads a stream that another process shares, from its newest frame on.")
        .required("ring_name", &AttachOptions::ring_name, "As given to share")
        .optional("user", &AttachOptions::user, "Whose ring it is; by default your own")
        .optional("timeout_s", &AttachOptions::timeout_s, "How long to wait for the name to appear",
                  "s")
        .optional("copy", &AttachOptions::copy,
                  "Copy the frames into a ring of its own, which frees the writer's sooner")
        .made_by(attach_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> attach_block(const AttachOptions& options) {
  return std::make_unique<detail::AttachBlock>(options);
}

}  // namespace bifrost
