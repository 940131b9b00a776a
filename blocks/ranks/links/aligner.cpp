#include <bifrost/blocks/ranks/links/aligner.hpp>
#include <bifrost/blocks/ranks/transport/polling.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::ranks {
namespace {

using Phase = Lane::Phase;

constexpr double usual_header_wait_s = 10;
// Under a timeout, a sender that is further ahead than this is taken to have a wrong clock.
constexpr double most_lead_s = 60;

// Whether that much has passed since `start`, which is now if it is not set.
bool has_passed(std::optional<std::chrono::steady_clock::time_point>& start, double seconds) {
  const auto now = std::chrono::steady_clock::now();
  if (!start) start = now;
  return now - *start >= std::chrono::duration<double>(seconds);
}

}  // namespace

Aligner::Aligner(Transport& transport, const Link& link, Settings settings, Totals& totals)
    : settings_(std::move(settings)), totals_(totals) {
  for (const int rank : link.senders) tracks_.emplace_back(Lane(transport, rank, link.tag));
}

bool Aligner::any_in(Phase phase) const {
  return std::ranges::any_of(tracks_,
                             [&](const Track& each) { return each.lane.phase() == phase; });
}

bool Aligner::are_only_discarded_left() const {
  return std::ranges::all_of(tracks_, [](const Track& track) {
    return track.lane.phase() == Phase::ended || track.is_discarded();
  });
}

bool Aligner::have_all_come(FunctionRef<bool(const Track&)> is_ready) {
  const auto is_awaited = [&](const Track& track) { return !track.is_late && !is_ready(track); };
  if (std::ranges::none_of(tracks_, is_awaited)) return true;
  // Until a rank's first header, the size of its piece is unknown.
  if (!settings_.timeout_s || !has_begun_ || !has_passed(held_up_since_, *settings_.timeout_s))
    return false;
  for (Track& track : tracks_) track.is_late = track.is_late || is_awaited(track);
  return true;
}

void Aligner::await_headers() {
  const auto has_answered = [](const Track& track) { return track.lane.phase() != Phase::between; };
  held_up_since_.reset();
  const Waiting waiting(WaitFor::input);
  std::optional<std::chrono::steady_clock::time_point> first_came_at;
  bool has_told = false;
  poll_until(
      [&] {
        if (are_only_discarded_left() && any_in(Phase::streaming))
          std::ranges::find_if(tracks_, &Track::is_discarded)->resume(reached_);
        for (Track& track : tracks_) totals_.ndropped += track.catch_up(reached_);
        if (!next_leader_ && !earliest())
          return !any_in(Phase::between) && !any_in(Phase::streaming);
        if (have_all_come(has_answered)) return true;
        if (has_passed(first_came_at, usual_header_wait_s) && !std::exchange(has_told, true)) {
          std::vector<int> awaited;
          for (const Track& track : tracks_) {
            if (!has_answered(track)) awaited.push_back(track.lane.rank());
          }
          warn("{}: waiting for a sequence from {}", settings_.name, ranks_text(awaited));
        }
        return false;
      },
      settings_.cancel);
}

std::optional<Aligner::Leader> Aligner::earliest() const {
  std::optional<Leader> first;
  std::optional<Scale> first_times;
  for (const Track& track : tracks_) {
    const Lane& lane = track.lane;
    const bool is_announced = lane.phase() == Phase::announced;
    if (!is_announced && (lane.nframe_held() == 0 || track.is_discarded())) continue;
    const Leader candidate{&track, is_announced ? 0 : lane.position() - lane.origin()};
    std::optional<Scale> times = clock_of(*lane.header());
    if (times) times->offset = times->at(candidate.nframe_past);
    if (first && !(times && first_times && (times->offset - first_times->offset) / times->step < 0))
      continue;
    first = candidate;
    first_times = times;
  }
  return first;
}

void Aligner::give_up_without(const Lane& silent) {
  if (settings_.is_check) return;
  const std::string problem =
      fmt::format("rank {} has ended without data, so the others' cannot be joined", silent.rank());
  if (!silent.was_stopped()) throw Error(problem);
  warn("{}: {}", settings_.name, problem);
  poll_until(
      [&] {
        for (Track& track : tracks_) {
          if (track.lane.phase() == Phase::announced) track.discard();
          totals_.ndropped += track.lane.advance(0);
        }
        return !any_in(Phase::announced) && !any_in(Phase::streaming) && !any_in(Phase::between);
      },
      settings_.cancel);
}

Joined Aligner::join(const std::vector<Header>& headers, const Track& first) const {
  const Header& leading = headers[&first - tracks_.data()];
  if (!settings_.axis) return {leading, {0}};
  std::vector<Piece> pieces;
  pieces.reserve(headers.size());
  for (const Track& track : tracks_) pieces.push_back({track.lane.rank(), &headers[pieces.size()]});
  return joined(pieces, {first.lane.rank(), &leading}, axis_);
}

std::vector<Header> Aligner::pieces_beside(const Track& first) const {
  std::vector<Header> headers;
  headers.reserve(tracks_.size());
  const Header& leading = *first.lane.header();
  for (const Track& track : tracks_) {
    headers.push_back(*track.lane.header());
    // The keys of a sequence that has ended say nothing of this one.
    if (track.lane.phase() == Phase::between || track.lane.phase() == Phase::ended)
      headers.back().keys = leading.keys;
  }
  if (!has_begun_ || !clock_of(leading) || leading.labels() != first.piece.labels() ||
      leading.axes[axis_].length != first.piece.axes[axis_].length)
    return headers;

  const Axis& own = leading.axes[axis_];
  const bool has_moved = own.scale && !is_same_part(own, first.piece.axes[axis_]);
  const auto stand_in_for = [&](std::size_t i) {
    Header stand_in = leading;
    Axis& part = stand_in.axes[axis_];
    part = tracks_[i].piece.axes[axis_];
    if (has_moved)
      part.scale = Scale{own.scale->at(tracks_[i].place - first.place), own.scale->step};
    if (&tracks_[i] != &first && !tracks_[i].fits(stand_in, axis_))
      headers[i] = std::move(stand_in);
  };
  // An old piece may happen to adjoin a new one.
  for (std::size_t i = 0; i < tracks_.size() && has_moved; ++i) {
    if (tracks_[i].lane.phase() != Phase::announced) stand_in_for(i);
  }
  try {
    join(headers, first);
  } catch (const Error&) {
    for (std::size_t i = 0; i < tracks_.size(); ++i) stand_in_for(i);
  }
  return headers;
}

std::optional<Header> Aligner::next_sequence() {
  await_headers();
  const std::optional<Leader> leader = next_leader_ ? std::exchange(next_leader_, {}) : earliest();
  if (!leader) return std::nullopt;
  for (const Track& track : tracks_) {
    if (track.lane.header() != nullptr) continue;
    give_up_without(track.lane);
    return std::nullopt;
  }
  const Track& first = *leader->track;
  const int frame_axis = first.lane.header()->frame_axis();
  axis_ = settings_.axis ? cutting_axis(*first.lane.header(), *settings_.axis) : frame_axis;
  std::vector<Header> pieces = pieces_beside(first);
  Joined whole = join(pieces, first);
  if (auto& times = whole.header.axes[frame_axis].scale; times && leader->nframe_past > 0) {
    times->offset = times->at(leader->nframe_past);
    whole.header.time_tag.reset();
  }
  first_rank_ = first.lane.rank();
  clock_ = clock_of(whole.header);
  if (!clock_ && settings_.timeout_s)
    fail("timeout_s needs frames with times, to put a rank that is back in its place");
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    // Frames of the leader's that are past are dropped, as those of a late sender are.
    if (&tracks_[i] == &first && first.lane.phase() == Phase::announced) tracks_[i].is_late = true;
    tracks_[i].enter(std::move(pieces[i]), axis_, whole.places[i], clock_);
    if (settings_.is_check) check_grid(tracks_[i]);
  }
  has_begun_ = true;
  begin_those_due(0);
  return whole.header;
}

void Aligner::check_grid(const Track& track) const {
  const double off = track.off_grid();
  if (off == 0) return;
  fail(
      "the frames of rank {} start {:.3g} of a frame {} those of rank {}, so they cannot be joined",
      track.lane.rank(), std::abs(off), off < 0 ? "before" : "after", first_rank_);
}

bool Aligner::begin_those_due(Index frame) {
  const auto is_due = [&](const Track& track) {
    return track.lane.phase() == Phase::announced &&
           track.next_frame().value_or(frame + 1) <= frame;
  };
  for (const Track& track : tracks_) {
    if (!is_due(track)) continue;
    check_grid(track);
    if (track.lane.header()->keys == track.piece.keys) continue;
    next_leader_ = Leader{&track, frame - *track.next_frame()};
    return false;
  }
  for (Track& track : tracks_) {
    if (!is_due(track)) continue;
    track.lane.begin(*track.next_frame());
    await_again_if_near(track, frame, 0);
    // Its frames may have been kept waiting with the others', and get a timeout of their own.
    held_up_since_.reset();
  }
  return true;
}

void Aligner::advance(Track& track, const WriteGulp& out) {
  const Index frame = out.first_frame();
  const Index ndropped = track.advance(frame, tracks_.size() == 1 ? &out : nullptr);
  if (ndropped > 0) totals_.ndropped += ndropped;
  if (ndropped > 0 || track.lane.nframe_held() > 0) await_again_if_near(track, frame, out.nframe());
}

// Otherwise one that keeps pace a little behind would never get back in.
void Aligner::await_again_if_near(Track& track, Index frame, Index gulp_nframe) {
  if (!track.is_late) return;
  const Index lag = frame - track.lane.position();
  if (lag > gulp_nframe && seconds_of(lag) > settings_.timeout_s.value_or(0)) return;
  track.is_late = false;
  held_up_since_.reset();
}

bool Aligner::advance_all(const WriteGulp& out) {
  const Index frame = out.first_frame();
  for (Track& track : tracks_) advance(track, out);
  const auto is_held = [&](const Track& track) { return track.is_held(frame); };
  const auto is_heard = [&](const Track& track) {
    return track.has_frame(frame) || is_held(track) || track.lane.phase() == Phase::ended;
  };
  if (std::ranges::any_of(tracks_, [&](const Track& track) { return track.has_frame(frame); }))
    return have_all_come(is_heard) && (!begin_those_due(frame) || have_all_come(is_heard));
  if (are_only_discarded_left()) return true;
  const auto is_through = [&](const Track& track) {
    return track.lane.phase() != Phase::streaming || is_held(track);
  };
  return std::ranges::any_of(tracks_, is_held) ? have_all_come(is_through)
                                               : std::ranges::all_of(tracks_, is_through);
}

// Otherwise a sender would be held until the others' sequences end, which live ones never do.
void Aligner::discard_if_stranded(Track& track, Index frame) {
  const std::optional<Index> next = track.next_frame();
  const bool is_stranded = settings_.timeout_s && track.is_held(frame) &&
                           (!next || seconds_of(*next - frame) > most_lead_s);
  if (!is_stranded) return track.stranded_since.reset();
  if (!has_passed(track.stranded_since, *settings_.timeout_s)) return;
  warn("{}: a sequence of rank {} fits in nowhere, and is dropped", settings_.name,
       track.lane.rank());
  track.stranded_since.reset();
  track.discard();
}

void Aligner::flag_missing(Track& track, Index nframe, WriteGulp& out) {
  const Index frame = out.first_frame();
  out.flag({out.box()
                .with(track.piece.frame_axis(), frame, nframe)
                .with(axis_, track.place, track.piece.axes[axis_].length)});
  if (std::exchange(track.has_warned, true)) return;
  std::string why = track.is_late ? "is too late" : "has ended before the others";
  if (const std::optional<Index> next = track.next_frame(); next && *next > frame) {
    why =
        fmt::format("starts {} frames ({:.6g} s) later", *next - frame, seconds_of(*next - frame));
  } else if (track.is_held(frame) && clock_) {
    why = track.fits(track.piece, axis_) ? "has gone back in time" : "has another layout or tuning";
  }
  warn("{}: from frame {}, the part of rank {} is flagged, because it {}", settings_.name, frame,
       track.lane.rank(), why);
}

Index Aligner::fill(WriteGulp& out) {
  const Index frame = reached_ = out.first_frame();
  held_up_since_.reset();
  // Only the time in which nothing is on its way counts as waiting.
  std::optional<Waiting> waiting;
  poll_until(
      [&] {
        if (advance_all(out)) return true;
        if (std::ranges::any_of(tracks_,
                                [](const Track& each) { return each.lane.is_receiving(); }))
          waiting.reset();
        else if (!waiting)
          waiting.emplace(WaitFor::input);
        return false;
      },
      settings_.cancel);
  waiting.reset();

  Index nframe = out.nframe();
  std::size_t nholder = 0;
  for (const Track& track : tracks_) {
    if (track.has_frame(frame)) {
      nframe = std::min(nframe, track.lane.nframe_held());
      ++nholder;
    } else if (const Index next = track.next_frame().value_or(frame); next > frame) {
      nframe = std::min(nframe, next - frame);
    }
  }
  if (next_leader_ || nholder == 0) return 0;
  if (nholder < tracks_.size()) totals_.nincomplete += nframe;
  for (Track& track : tracks_) {
    if (track.has_frame(frame)) {
      track.lane.give(nframe, out, axis_, track.place);
    } else {
      flag_missing(track, nframe, out);
      discard_if_stranded(track, frame);
    }
  }
  return nframe;
}

}  // namespace bifrost::detail::ranks
