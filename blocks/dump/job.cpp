#include <bifrost/blocks/dump/job.hpp>
#include <bifrost/blocks/dump/record.hpp>
#include <bifrost/blocks/dump/sweep.hpp>
#include <bifrost/blocks/pipeline/pipeline.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost::detail::dump {
namespace {

using Outcome = DumpAnswer::Outcome;

// A mistyped date must not wait for ever.
constexpr Index furthest_ahead_s = 86'400;

Index round_up(const Rational& value) { return -(-value).floor(); }

}  // namespace

/// Gives the parts of one sequence, and leaves the first of the next in `part`.
class Job::Source final : public SourceBlock {
 public:
  Source(Job& job, std::optional<Part>& part, DumpAnswer::File& file,
         std::vector<DumpAnswer::Missing>& missing)
      : job_(job),
        part_(part),
        file_(file),
        missing_(missing),
        passage_(part->chunk->passage),
        first_(part->frames.begin) {}

  std::string type() const override { return "dump"; }

  std::optional<Header> next_sequence() override {
    if (std::exchange(has_begun_, true)) return std::nullopt;
    Header header = passage_->header;
    if (auto& scale = header.axes[header.frame_axis()].scale) scale->offset = scale->at(first_);
    // The tag was that of the sequence's own first frame.
    if (first_ > 0) header.time_tag.reset();
    header.gulp_nframe = 0;
    header.keys["trigger"] = job_.request_.to_map();
    file_.sequence = header.name;
    file_.start = file_.end = passage_->times.at(first_);
    return header;
  }

  Index on_data(WriteGulp& out) override {
    if (!reach_kept_frames()) return 0;
    const int axis = passage_->header.frame_axis();
    const Index position = first_ + out.first_frame();
    Index count = std::min(out.nframe(), part_->frames.begin - position);
    if (count > 0) {
      out.flag_frames(0, count);

    } else {
      const Chunk& chunk = *part_->chunk;
      count = std::min(out.nframe(), part_->frames.size());
      const Index offset = position - chunk.frames.begin;
      copy_on_host(chunk.data.slice(axis, offset, offset + count),
                   out.data().slice(axis, 0, count));
      std::vector<Gap> gaps;
      for (const Gap& gap : chunk.gaps) append_gap(gaps, gap, axis, {position, position + count});
      for (Gap& gap : gaps) {
        gap.box.begin[axis] -= first_;
        out.flag(gap);
      }
      part_->frames.begin += count;
    }
    ninvalid_ += missing_share(out.gaps(), out.box().with(axis, out.first_frame(), count)) *
                 static_cast<double>(count);
    file_.nframe += count;
    file_.end = passage_->times.at(position + count);
    file_.invalid_share = ninvalid_ / static_cast<double>(file_.nframe);
    return count;
  }

 private:
  // Frames that were not kept become zeros only where others follow them.
  bool reach_kept_frames() {
    while (part_ && part_->chunk->passage == passage_ &&
           (part_->frames.size() == 0 || !part_->chunk->memory)) {
      if (!part_->chunk->memory) {
        missing_.push_back({passage_->times.at(part_->frames.begin),
                            passage_->times.at(part_->frames.end),
                            std::string(part_->chunk->loss)});
      }
      part_.reset();
      part_ = job_.next_part();
    }
    return part_ && part_->chunk->passage == passage_;
  }

  Job& job_;
  std::optional<Part>& part_;
  DumpAnswer::File& file_;
  std::vector<DumpAnswer::Missing>& missing_;
  std::shared_ptr<const Passage> passage_;
  Index first_;
  bool has_begun_ = false;

  double ninvalid_ = 0;
};

// A sequence that starts after the range must last a second first, in case it is a glitch.
bool Job::has_passed(const Chunk& newest) const {
  const Rational began = newest.passage->times.offset;
  return newest.passage->has_times && newest.end() >= (began < end_ ? end_ : began + 1);
}

void Job::find_range(const History& history) {
  const Chunk& newest = *history.chunks().back();
  if (!newest.passage->has_times)
    fail("the stream has no times, so only a sequence can be asked for");
  start_ = request_.start.value_or(newest.end() - request_.duration_s);
  end_ = start_ + request_.duration_s;
  if (request_.dm != 0) {
    // The band is that of the sequence in which the pulse came, if that is still there.
    const auto holder = std::ranges::find_if(
        history.chunks(), [&](const ChunkPointer& chunk) { return chunk->end() > start_; });
    const Header& header = (holder == history.chunks().end() ? newest : **holder).passage->header;
    const auto [enters, leaves] = sweep_of(header, request_.dm, request_.ref_freq_mhz);
    if (!(std::max(-enters, leaves) < furthest_ahead_s))
      fail("a DM of {} takes more than a day to sweep the band", request_.dm);
    constexpr double nanoseconds = 1e9;
    start_ += Rational(static_cast<Index>(std::floor(enters * nanoseconds)), 1'000'000'000);
    end_ += Rational(static_cast<Index>(std::ceil(leaves * nanoseconds)), 1'000'000'000);
  }
  if (start_ - newest.end() > furthest_ahead_s)
    fail("it starts at {}, more than a day ahead of the stream, which is at {}", format_utc(start_),
         format_utc(newest.end()));
}

void Job::find_sequence(const History& history) {
  std::vector<std::string> names;
  for (const ChunkPointer& chunk : history.chunks()) {
    const std::string& name = chunk->passage->header.name;
    if (name == request_.sequence) passage_ = chunk->passage;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (passage_ || request_.await_sequence) return;
  error_ = fmt::format("no sequence '{}' is being kept{}", request_.sequence,
                       suggestion(request_.sequence, names));
  is_fed_ = true;
}

void Job::admit(const History& history) {
  const bool is_named = !request_.sequence.empty();
  if (is_named && (request_.start || request_.duration_s != 0 || request_.dm != 0))
    fail("a request gives a sequence or a range, not both");
  if (!is_named && request_.duration_s <= 0)
    fail("the duration is {} s, but must be positive", request_.duration_s.to_double());
  if (request_.duration_s > 366 * furthest_ahead_s) fail("the duration is more than a year");
  if (request_.start) format_utc(*request_.start);  // Refuses an impossible date.
  if (!std::isfinite(request_.dm) || !(request_.ref_freq_mhz.value_or(1) > 0))
    fail("the DM must be a number, and its frequency positive");

  const std::lock_guard lock(mutex_);
  if (history.chunks().empty()) {
    if (is_named && request_.await_sequence) return;
    error_ = "the stream has had no frames";
    is_fed_ = true;
    return;
  }
  if (is_named)
    find_sequence(history);
  else
    find_range(history);
  bool is_whole = false;
  auto first = history.chunks().begin();
  if (!is_named && !request_.start) {
    // Times from before the clock last went back are not the latest, whatever they say.
    const auto goes_back = [](const ChunkPointer& later, const ChunkPointer& earlier) {
      return later->start() < earlier->end();
    };
    const auto turn =
        std::adjacent_find(history.chunks().rbegin(), history.chunks().rend(), goes_back);
    if (turn != history.chunks().rend()) first = std::prev(turn.base());
  }
  for (const ChunkPointer& chunk : std::ranges::subrange(first, history.chunks().end())) {
    if (is_named && chunk->passage != passage_) continue;
    is_whole = take(chunk) || is_whole;
  }
  const Chunk& newest = *history.chunks().back();
  const bool has_expired = std::ranges::any_of(history.expired(),
                                               [&](const History::Span& span) {
                                                 return span.start < end_ && end_ <= span.end;
                                               }) &&
                           newest.end() >= end_;
  is_fed_ = is_fed_ || is_whole ||
            (is_named ? passage_ && newest.passage != passage_ : has_passed(newest) || has_expired);
  latest_ = newest.end();
  expired_.assign(history.expired().begin(), history.expired().end());
}

bool Job::take(const ChunkPointer& chunk) {
  const Scale& times = chunk->passage->times;
  Range frames = chunk->frames;
  if (passage_) {
    start_ = times.offset;
    end_ = chunk->end();
  } else if (!chunk->passage->has_times || chunk->end() <= start_ || chunk->start() >= end_) {
    return false;
  } else {
    frames = {((std::max(start_, chunk->start()) - times.offset) / times.step).floor(),
              round_up((std::min(end_, chunk->end()) - times.offset) / times.step)};
  }
  // However long the disk stalls, frames that were not kept take no room.
  if (!chunk->memory && !parts_.empty() && !parts_.back().chunk->memory &&
      parts_.back().chunk->passage == chunk->passage && parts_.back().chunk->loss == chunk->loss) {
    parts_.back().frames.end = frames.end;
  } else {
    parts_.push_back({chunk, frames});
  }
  return !passage_ && chunk->end() >= end_;
}

void Job::feed(const ChunkPointer& chunk) {
  const std::lock_guard lock(mutex_);
  if (is_fed_) return;
  if (request_.sequence.empty()) {
    take(chunk);
    is_fed_ = has_passed(*chunk);
  } else {
    if (!passage_ && chunk->passage->header.name == request_.sequence) passage_ = chunk->passage;
    if (chunk->passage == passage_) take(chunk);
  }
  latest_ = chunk->end();
  changed_.notify_one();
}

void Job::end_sequence() {
  const std::lock_guard lock(mutex_);
  is_fed_ = is_fed_ || passage_;
  changed_.notify_one();
}

void Job::end_stream() {
  const std::lock_guard lock(mutex_);
  if (!is_fed_ && !request_.sequence.empty() && !passage_)
    error_ = fmt::format("the stream ended without a sequence '{}'", request_.sequence);
  if (!std::exchange(is_fed_, true)) shortfall_ = "stream ended";
  changed_.notify_one();
}

void Job::give_up() {
  const std::lock_guard lock(mutex_);
  if (!request_.sequence.empty() || std::exchange(is_fed_, true)) return;
  shortfall_ = "stream stalled";
  changed_.notify_one();
}

bool Job::is_ready() {
  const std::lock_guard lock(mutex_);
  return is_fed_ || !parts_.empty();
}

bool Job::has_backlog() {
  const std::lock_guard lock(mutex_);
  return !parts_.empty();
}

std::optional<Job::Part> Job::next_part() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_fed_ || !parts_.empty(); });
  if (parts_.empty()) return std::nullopt;
  Part part = std::move(parts_.front());
  parts_.pop_front();
  return part;
}

void Job::write_file(const std::filesystem::path& path, const FileFormat& format,
                     std::optional<Part>& part, DumpAnswer& answer) {
  DumpAnswer::File file{path.string()};
  Pipeline pipeline({.nthread = 1});
  const Block& source = pipeline.add(std::make_unique<Source>(*this, part, file, answer.missing));
  pipeline.add(format.make_sink({.filename = path.string(), .keep_partial = true}), {source});
  pipeline.run();
  answer.files.push_back(std::move(file));
}

DumpAnswer Job::write(const std::filesystem::path& folder, const FileFormat& format) {
  DumpAnswer answer;
  std::optional<Record> record;
  try {
    std::optional<Part> part = next_part();
    std::string name = request_.name.empty() ? request_.sequence : request_.name;
    if (name.empty()) {
      name = "dump_" + format_utc(start_).substr(0, 23);
      std::erase(name, ':');
    }
    record.emplace(folder, name, format.extensions.front(), request_);
    while (part) {
      if (part->chunk->memory) {
        write_file(record->next_data_path(), format, part, answer);
        continue;
      }
      const Scale& times = part->chunk->passage->times;
      answer.missing.push_back({times.at(part->frames.begin), times.at(part->frames.end),
                                std::string(part->chunk->loss)});
      part = next_part();
    }
  } catch (const BlockError& error) {
    answer.error = error.cause();
  } catch (const std::exception& error) {
    answer.error = error.what();
  }
  conclude(answer);
  try {
    if (record) answer.record = record->path().string();
    if (record) record->complete(answer);
  } catch (const std::exception& error) {
    if (answer.error.empty()) answer.error = error.what();
    answer.outcome = Outcome::failed;
  }
  return answer;
}

// Whatever of the range is in no file is missing, for the first of these reasons that applies.
void Job::conclude(DumpAnswer& answer) {
  const std::lock_guard lock(mutex_);
  is_fed_ = true;
  parts_.clear();
  const bool has_failed = !answer.error.empty();
  if (!has_failed) answer.error = error_;
  answer.start = start_;
  answer.end = end_;

  std::vector<DumpAnswer::Missing> reasons = std::exchange(answer.missing, {});
  for (const DumpAnswer::File& file : answer.files) reasons.push_back({file.start, file.end, ""});
  for (const History::Span& span : expired_) reasons.push_back({span.start, span.end, "expired"});
  if (!shortfall_.empty() && latest_) reasons.push_back({*latest_, end_, std::string(shortfall_)});
  reasons.push_back({start_, end_, has_failed ? "not written" : "not in the stream"});

  std::vector<Rational> edges;
  for (const auto& each : reasons)
    edges.insert(edges.end(),
                 {std::clamp(each.start, start_, end_), std::clamp(each.end, start_, end_)});
  std::sort(edges.begin(), edges.end());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const std::string& reason = std::ranges::find_if(reasons, [&](const auto& each) {
                                  return each.start <= edges[i] && edges[i] < each.end;
                                })->reason;
    if (reason.empty()) continue;
    if (answer.missing.empty() || answer.missing.back().end != edges[i] ||
        answer.missing.back().reason != reason)
      answer.missing.push_back({edges[i], edges[i], reason});
    answer.missing.back().end = edges[i + 1];
  }
  answer.outcome = has_failed               ? Outcome::failed
                   : answer.files.empty()   ? Outcome::gone
                   : answer.missing.empty() ? Outcome::complete
                                            : Outcome::partial;
}

void Job::reply(const DumpAnswer& answer) const noexcept {
  try {
    if (reply_) reply_(answer);
  } catch (const std::exception& error) {
    warn("the reply to a dump request failed: {}", error.what());
  }
}

}  // namespace bifrost::detail::dump
