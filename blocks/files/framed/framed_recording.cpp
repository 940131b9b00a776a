#include <bifrost/blocks/files/framed/framed_recording.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <ranges>
#include <set>
#include <unordered_map>

namespace bifrost::detail::framed {
namespace {

constexpr Index survey_nbyte = 16 << 20;
constexpr Index reach_nbyte = 32 << 20;
constexpr Index most_sets_between_files = 64;

bool has_valid_frames(const std::vector<Mark>& marks) {
  return !std::ranges::all_of(marks, &Mark::is_invalid);
}

bool has_three_times(const std::vector<Mark>& marks) {
  std::set<Index> times;
  return std::ranges::any_of(marks, [&](const Mark& mark) {
    if (!mark.is_invalid) times.insert(mark.ticks);
    return times.size() == 3;
  });
}

// The times of the valid frames, without those that are far from their neighbours in the file.
std::vector<Index> believed_times(const std::vector<Mark>& marks, Index reach_ticks) {
  std::vector<Index> all;
  for (const Mark& mark : marks) {
    if (!mark.is_invalid) all.push_back(mark.ticks);
  }
  std::vector<Index> believed;
  for (Index i = 0; i < std::ssize(all); ++i) {
    const auto around =
        std::span(all).first(std::min(i + 3, std::ssize(all))).subspan(std::max<Index>(0, i - 2));
    const auto nnear = std::ranges::count_if(
        around, [&](Index other) { return std::abs(other - all[i]) <= reach_ticks; });
    if (nnear > 1 || all.size() < 3) believed.push_back(all[i]);
  }
  return believed.empty() ? all : believed;
}

// A time or two that lie far beyond all the others are damaged ones. `times` rise.
Index last_believed(std::vector<Index> times, Index step) {
  constexpr Index far_nset = 64;
  times.erase(std::unique(times.begin(), times.end()), times.end());
  Index last = std::ssize(times) - 1;
  for (Index i = last; i >= std::max<Index>(3, std::ssize(times) - 2); --i) {
    if ((times[i] - times[i - 1]) / step > far_nset) last = i - 1;
  }
  return times[last];
}

// Appends boxes that cover a run of elements, counted within `box` from `axis` on.
void cover(Range run, const Box& box, int axis, std::vector<Gap>& gaps) {
  const Index inner = dense_strides(box.extent)[axis];
  while (run.size() > 0) {
    const Index entry = run.begin / inner;
    const Index nwhole = run.begin % inner == 0 ? run.size() / inner : 0;
    const Index end = std::min(run.end, (entry + std::max<Index>(1, nwhole)) * inner);
    if (nwhole > 0)
      gaps.push_back({box.with(axis, entry, nwhole)});
    else
      cover({run.begin - entry * inner, end - entry * inner}, box.with(axis, entry, 1), axis + 1,
            gaps);
    run.begin = end;
  }
}

}  // namespace

FramedRecording::FramedRecording(std::string format, InputFile file, Framing framing,
                                 const ReadOptions& options)
    : JoinableRecording(std::move(format), file.path()),
      scanner_(std::move(file), std::move(framing)) {
  grid_.is_growing = options.follow.has_value();
}

std::map<Index, Word> FramedRecording::survey() {
  constexpr Index longest_survey_nbyte = Index{1} << 30;
  const Index size = scanner_.size();
  Index head_nbyte = survey_nbyte;
  // A set of visibilities may be larger than that.
  for (head_ = scanner_.survey({0, head_nbyte});
       !has_three_times(head_) && head_nbyte < std::min(size, longest_survey_nbyte);
       head_ = scanner_.survey({0, head_nbyte}))
    head_nbyte *= 4;
  if (head_.empty()) fail("it has no whole frame");
  constexpr std::size_t enough_to_show_all_sources = 128;
  if (grid_.is_growing && (head_.size() < enough_to_show_all_sources || !has_three_times(head_)))
    fail("it has too few frames so far");
  if (size <= head_nbyte) tail_ = head_;
  for (Index end = size; !has_valid_frames(tail_) && end > 0; end -= survey_nbyte) {
    const std::vector<Mark> earlier = scanner_.survey({end - survey_nbyte, end});
    if (tail_.empty() || has_valid_frames(earlier))
      tail_.insert(tail_.begin(), earlier.begin(), earlier.end());
  }

  std::unordered_map<Index, std::map<Word, Index>> counts;
  Index most = 0;
  for (const std::vector<Mark>* marks : {&head_, &tail_}) {
    if (marks == &tail_ && size <= head_nbyte) break;
    for (const Mark& mark : *marks) {
      // The mode at the start counts.
      auto& modes = counts[mark.source];
      if (marks == &head_ || modes.empty() || modes.contains(mark.mode))
        most = std::max(most, ++modes[mark.mode]);
    }
  }
  for (const auto& [source, modes] : counts) {
    const auto& [mode, count] =
        *std::ranges::max_element(modes, {}, [](const auto& entry) { return entry.second; });
    // One damaged header should not make a source.
    if (count > 2 || 32 * count > most) modes_[source] = mode;
  }
  if (modes_.size() < counts.size()) {
    for (std::vector<Mark>* marks : {&head_, &tail_})
      std::erase_if(*marks, [&](const Mark& mark) { return !modes_.contains(mark.source); });
  }
  if (head_.empty() || tail_.empty())
    fail("the frames at its start and at its end have no source in common");
  return modes_;
}

std::string FramedRecording::name_sources(const std::vector<Index>& sources) const {
  return fmt::format("{} of its inputs", sources.size());
}

void FramedRecording::check_clocks() const {
  const auto [earliest, latest] = std::ranges::minmax(head_, {}, &Mark::ticks);
  if ((latest.ticks - earliest.ticks) / grid_.step_ticks <= grid_.reach) return;
  std::map<Index, Range> spans;
  for (const Mark& mark : head_) {
    if (mark.is_invalid) continue;
    Range& span = spans.try_emplace(mark.source, Range{mark.ticks, mark.ticks}).first->second;
    span = {std::min(span.begin, mark.ticks), std::max(span.end, mark.ticks)};
  }
  if (spans.empty()) return;
  const Index soonest_end = std::ranges::min(spans | std::views::values, {}, &Range::end).end;
  std::array<std::vector<Index>, 2> groups;
  std::array<Index, 2> starts{};
  for (const auto& [source, span] : spans) {
    const std::size_t is_later =
        (span.begin - soonest_end) / grid_.step_ticks > grid_.reach ? 1 : 0;
    if (groups.at(is_later).empty()) starts.at(is_later) = span.begin;
    groups.at(is_later).push_back(source);
  }
  if (groups[1].empty()) return;
  fail("its clocks disagree by {:.6g} s: frames start at {} for {}, but at {} for {}",
       (unix_time(starts[1]) - unix_time(starts[0])).to_double(), format_utc(unix_time(starts[0])),
       name_sources(groups[0]), format_utc(unix_time(starts[1])), name_sources(groups[1]));
}

// The ticks of the first and of the last set.
Range FramedRecording::find_extent() const {
  const Index step = grid_.step_ticks;
  const auto edge = [&](const std::vector<Mark>& marks, Index sign) {
    std::vector<Index> times = believed_times(marks, grid_.reach * step);
    if (times.empty()) return (sign < 0 ? marks.front() : marks.back()).ticks;
    const Index middle = times[times.size() / 2];
    std::erase_if(times, [&](Index ticks) { return (ticks - middle) % step != 0; });
    for (Index& ticks : times) ticks *= sign;
    std::ranges::sort(times);
    const Index valid = sign * last_believed(std::move(times), step);
    // Invalid frames count too, unless their times are as bad as their samples.
    Index outermost = valid;
    for (const Mark& mark : marks) {
      if (mark.is_invalid && sign * mark.ticks > sign * outermost &&
          std::abs(mark.ticks - valid) / step <= std::ssize(marks))
        outermost = mark.ticks;
    }
    return outermost;
  };
  return {edge(head_, -1), edge(tail_, 1)};
}

// Up to the first of the latest sets that a frame may yet come for.
Index FramedRecording::count_settled_sets() const {
  std::map<Index, std::size_t> counts;
  for (const Mark& mark : tail_) ++counts[(mark.ticks - grid_.first_ticks) / grid_.step_ticks];
  Index set = std::max<Index>(0, grid_.nset - std::max<Index>(1, grid_.reach / 4));
  while (set < grid_.nset && counts[set] >= grid_.sources.size()) ++set;
  return set;
}

void FramedRecording::lay_out(std::vector<Index> sources, Index step_ticks, Index tick_rate) {
  const Index set_nbyte = checked_product(std::ssize(sources), scanner_.framing().frame_nbyte);
  grid_.sources = std::move(sources);
  for (const Index source : grid_.sources)
    grid_.modes.push_back(modes_.contains(source) ? std::optional(modes_.at(source))
                                                  : std::nullopt);
  grid_.step_ticks = step_ticks;
  grid_.reach = std::max<Index>(2, reach_nbyte / set_nbyte);
  if (!head_.empty()) check_clocks();

  const Range extent = find_extent();
  const auto from_to = [&] {
    return fmt::format("its frames go from {} to {}", format_utc(unix_time(extent.begin)),
                       format_utc(unix_time(extent.end)));
  };
  if (extent.size() < 0) fail("{}, which is backwards", from_to());
  grid_.first_ticks = extent.begin;
  grid_.nset = extent.size() / step_ticks + 1;
  if (grid_.nset > 8 + std::max(Index{1} << 20, 100 * scanner_.size()) / set_nbyte) {
    fail(
        "{}, but it has under 1% of the frames for that. `bifrost capture --packets` starts a new "
        "sequence at each jump",
        from_to());
  }
  if (grid_.is_growing) grid_.nset = count_settled_sets();
  nframe_ = grid_.nset;
  piece_size_ = header_.shape(1).product() / std::ssize(grid_.sources);
  set_times(unix_time(extent.begin), Rational(step_ticks, tick_rate));
  head_ = tail_ = std::vector<Mark>();
}

std::string FramedRecording::obstacle_to(const JoinableRecording& other) const {
  const auto* next = dynamic_cast<const FramedRecording*>(&other);
  if (next == nullptr || next->format_ != format_) return difference_from(other);
  if (next->scanner_.framing().frame_nbyte != scanner_.framing().frame_nbyte ||
      next->stored_type() != stored_type() || next->piece_size_ != piece_size_ ||
      next->header_.axes.back().length != header_.axes.back().length ||
      next->header_.axes[0].scale_in("s").step != header_.axes[0].scale_in("s").step)
    return "its frames differ in size, samples or rate";
  for (const auto& [source, mode] : next->modes_) {
    const Index slot = grid_.slot_of(source);
    if (slot < 0 || grid_.modes[slot].value_or(mode) != mode)
      return "its threads, inputs or tunings differ";
  }
  if (find(next->header_.keys, "station_id") != find(header_.keys, "station_id"))
    return "its station differs";
  const Rational start = Rational(next->grid_.first_ticks - grid_.first_ticks, grid_.step_ticks);
  const Rational jump = start - nframe_;
  const bool overlaps = jump < 0 && (start <= 0 || jump < -most_sets_between_files ||
                                     (start + next->nframe_ < nframe_ && !next->grid_.is_growing));
  if (jump.denominator() == 1 && !overlaps && jump <= most_sets_between_files) return "";
  return time_obstacle(jump * header_.axes[0].scale_in("s").step);
}

JoinableRecording::Pointer FramedRecording::joined(Pointer self, Pointer other) {
  auto& next = dynamic_cast<FramedRecording&>(*other);
  window_.reset();
  scanner_.files().append(std::move(next.scanner_.files()));
  paths_.push_back(next.paths_.front());
  nframe_ = grid_.nset =
      (next.grid_.first_ticks - grid_.first_ticks) / grid_.step_ticks + next.nframe_;
  grid_.is_growing = next.grid_.is_growing;
  return self;
}

void FramedRecording::rest() {
  window_.reset();
  scanner_.files().open_only({});
}

Index FramedRecording::window_nframe() const {
  // So that frames are still in the cache when they are decoded.
  constexpr Index window_nbyte = 256 << 10;
  return std::max<Index>(1,
                         window_nbyte / scanner_.framing().frame_nbyte / std::ssize(grid_.sources));
}

void FramedRecording::will_read(Range frames) {
  if (!window_)
    window_.emplace(scanner_, grid_,
                    paths_.front().string() + (paths_.size() > 1 ? " and on" : ""));
  window_->move_to(frames);
}

void FramedRecording::decode(const std::byte* payload, Range elements, std::byte* out) const {
  const Index nbyte = header_.dtype.element_nbit() / 8;
  std::memcpy(out, payload + elements.begin * nbyte, elements.size() * nbyte);
}

void FramedRecording::read(const Box& box, const ArrayView& out) const {
  const Index nbyte = header_.dtype.element_nbit() / 8;
  const Shape strides = dense_strides(header_.shape(1));
  Loops loops(box.extent, strides, out.strides());
  const bool has_runs = loops.from_stride[loops.count.rank() - 1] == 1;
  const Index run = has_runs ? loops.take_innermost().count : 1;
  const Index first = offset_of(box.begin, strides);
  loops.run([&](Index from, Index to) {
    Index slot = (first + from) / piece_size_;
    Index begin = (first + from) % piece_size_;
    for (const Index end = to + run; to < end; ++slot) {
      const Index count = std::min(end - to, piece_size_ - begin);
      if (const std::byte* payload = window_->payload(slot))
        decode(payload, {begin, begin + count}, out.data() + to * nbyte);
      else
        std::memset(out.data() + to * nbyte, 0, count * nbyte);
      to += count;
      begin = 0;
    }
  });
}

void FramedRecording::collect_gaps(Range frames, std::vector<Gap>& gaps) const {
  if (window_->is_complete()) return;
  const Index nsource = std::ssize(grid_.sources);
  const auto missing_runs = [&](Index set) {
    std::vector<Range> runs;
    for (Index slot = 0; slot < nsource; ++slot) {
      if (window_->payload(set * nsource + slot) != nullptr) continue;
      if (runs.empty() || runs.back().end != slot * piece_size_)
        runs.push_back({slot * piece_size_, 0});
      runs.back().end = (slot + 1) * piece_size_;
    }
    return runs;
  };
  for (Index set = frames.begin, end = 0; set < frames.end; set = end) {
    const std::vector<Range> runs = missing_runs(set);
    for (end = set + 1; end < frames.end && missing_runs(end) == runs;) ++end;
    for (const Range& run : runs)
      cover(run, Box::whole(header_.shape(1)).with(0, set, end - set), 1, gaps);
  }
}

}  // namespace bifrost::detail::framed
