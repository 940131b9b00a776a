#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/io/file_set.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <mutex>

namespace bifrost::detail {
namespace {

/// Recordings end to end. Their first axis is the frame axis.
class Concatenation final : public JoinableRecording {
 public:
  explicit Concatenation(Pointer first) : JoinableRecording(*first), starts_{0, first->nframe()} {
    parts_.push_back(std::move(first));
  }

  Pointer joined(Pointer self, Pointer next) override {
    next->rest();
    nframe_ += next->nframe();

    starts_.push_back(nframe_);
    paths_.push_back(next->paths().front());
    parts_.push_back(std::move(next));
    return self;
  }

  void rest() override {
    for (const Pointer& part : parts_) part->rest();
  }

  Index window_nframe() const override {
    const auto found = std::ranges::find_if(parts_, &JoinableRecording::window_nframe);
    return found == parts_.end() ? 0 : (*found)->window_nframe();
  }
  bool searches_for_gaps() const override {
    return std::ranges::any_of(parts_, &JoinableRecording::searches_for_gaps);
  }
  bool gives_stored_values() override {
    return std::ranges::all_of(parts_, [](const Pointer& part) {
      const bool gives = part->gives_stored_values();
      part->rest();
      return gives;
    });
  }

  void will_read(Range frames) override {
    const std::size_t first = part_holding(frames.begin);
    for (std::size_t i = first_announced_; i < parts_.size() && is_announced(i); ++i) {
      if (i < first || i >= first + FileSet::most_open) parts_[i]->rest();
    }
    first_announced_ = first;
    for_each_part(frames, [&](std::size_t i, Range own) {
      if (is_announced(i)) parts_[i]->will_read(own);
    });
  }

  void read(const Box& box, const ArrayView& out) const override {
    use_each_part({box.begin[0], box.end(0)}, [&](std::size_t i, Range own) {
      const Index place = starts_[i] + own.begin - box.begin[0];
      write_densely(out.slice(0, place, place + own.size()), parts_[i]->storage_order(),
                    [&](const ArrayView& dense) {
                      parts_[i]->read(box.with(0, own.begin, own.size()), dense);
                    });
    });
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    use_each_part(frames, [&](std::size_t i, Range own) {
      std::vector<Gap> found;
      parts_[i]->collect_gaps(own, found);
      for (Gap& gap : found) {
        gap.box.begin[0] += starts_[i];
        append_gap(gaps, gap, 0, frames);
      }
    });
  }

 private:
  std::size_t part_holding(Index frame) const {
    return std::ranges::upper_bound(starts_, frame) - starts_.begin() - 1;
  }

  template <class Visit>
  void for_each_part(Range frames, const Visit& visit) const {
    for (Index frame = frames.begin; frame < frames.end;) {
      const std::size_t i = part_holding(frame);
      const Index end = std::min(frames.end, starts_[i + 1]);
      visit(i, Range{frame - starts_[i], end - starts_[i]});
      frame = end;
    }
  }

  bool is_announced(std::size_t part) const { return part < first_announced_ + FileSet::most_open; }

  // A gulp may span more files than can be open. The later ones are then opened for each use.
  template <class Visit>
  void use_each_part(Range frames, const Visit& visit) const {
    for_each_part(frames, [&](std::size_t i, Range own) {
      if (is_announced(i)) return visit(i, own);
      const std::lock_guard lock(borrowing_);
      parts_[i]->will_read(own);
      visit(i, own);
      parts_[i]->rest();
    });
  }

  std::vector<Pointer> parts_;
  /// The first frame of each part, and then the end.
  std::vector<Index> starts_;
  std::size_t first_announced_ = 0;
  mutable std::mutex borrowing_;
};

}  // namespace

std::string JoinableRecording::difference_from(const JoinableRecording& next) const {
  const Header& later = next.header();
  if (next.format() != format_) return fmt::format("it is {}, not {}", next.format(), format_);
  if (later.dtype != header_.dtype || later.shape() != header_.shape()) {
    return fmt::format("it holds {}, not {}", later.summary(), header_.summary());
  }
  if (header_.frame_axis() != 0) return "files with ringlets cannot be joined";
  if (next.stored_nbit() != stored_nbit_) {
    return fmt::format("its samples have {} bits, not {}", next.stored_nbit(), stored_nbit_);
  }
  for (const char* key : {"source_name", "ibeam", "raj", "dej", "refdm"}) {
    if (find(later.keys, key) != find(header_.keys, key)) return fmt::format("its {} differs", key);
  }
  if (!std::equal(later.axes.begin() + 1, later.axes.end(), header_.axes.begin() + 1)) {
    return "its frequencies differ";
  }
  const Scale own = header_.axes.front().scale.value_or(Scale{});
  const Scale other = later.axes.front().scale.value_or(Scale{});
  if (own.step != other.step) return "its sample rate differs";
  if (has_start_time_ != next.has_start_time()) return "only one of them has a start time";
  return "";
}

std::string JoinableRecording::obstacle_to(const JoinableRecording& next) const {
  if (std::string difference = difference_from(next); !difference.empty()) return difference;
  if (!has_start_time_) return "";
  // A date held as a double of days is only good to about a microsecond.
  Rational tolerance(2, 1'000'000);
  if (format_ != "sigproc" && format_ != "fbh5") {
    const Index nsample = header_.has_axis("fine_time") ? header_.axis("fine_time").length : 1;
    tolerance = std::min(tolerance, header_.axes[0].scale->step / (2 * nsample));
  }
  const Rational jump = next.header().axes[0].scale->offset - header_.axes[0].scale->at(nframe_);
  return jump.abs() <= tolerance ? "" : time_obstacle(jump);
}

std::string JoinableRecording::time_obstacle(const Rational& jump) {
  return fmt::format("it starts {:.6g} s {} the other ends", jump.abs().to_double(),
                     jump > 0 ? "after" : "before");
}

JoinableRecording::Pointer JoinableRecording::joined(Pointer self, Pointer next) {
  auto all = std::make_unique<Concatenation>(std::move(self));
  Concatenation& joiner = *all;
  return joiner.joined(std::move(all), std::move(next));
}

}  // namespace bifrost::detail
