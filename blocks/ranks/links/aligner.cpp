#include <bifrost/blocks/ranks/links/aligner.hpp>
#include <bifrost/blocks/ranks/links/pieces.hpp>
#include <bifrost/blocks/ranks/transport/polling.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::ranks {
namespace {

using Phase = Lane::Phase;

constexpr Index far_nframe = Index{1} << 60;

// Files of spectra often hold their start as a day number, which is good to a microsecond only.
double grid_tolerance(const Header& header) {
  return header.dtype.is_complex() || holds_real_voltages(header) ? 1e-6 : 0.05;
}

bool starts_before(const Header& one, const Header& other) {
  const std::array clocks{clock_of(one), clock_of(other)};
  return clocks[0] && clocks[1] && (clocks[0]->offset - clocks[1]->offset) / clocks[1]->step < 0;
}

}  // namespace

Aligner::Aligner(Transport& transport, const Link& link, Settings settings, Totals& totals)
    : settings_(std::move(settings)), totals_(totals) {
  for (const int rank : link.senders) tracks_.push_back({Lane(transport, rank, link.tag)});
}

bool Aligner::have_all_come(FunctionRef<bool(const Track&)> is_ready) {
  const auto is_awaited = [&](const Track& track) { return !track.is_late && !is_ready(track); };
  if (std::ranges::none_of(tracks_, is_awaited)) return true;
  if (!settings_.timeout_s) return false;
  const auto now = std::chrono::steady_clock::now();
  if (!held_up_since_) held_up_since_ = now;
  if (now - *held_up_since_ < std::chrono::duration<double>(*settings_.timeout_s)) return false;
  // Until a rank's first header, the size of its piece is unknown.
  for (Track& track : tracks_)
    track.is_late = track.is_late || (is_awaited(track) && track.lane.header() != nullptr);
  return std::ranges::none_of(tracks_, is_awaited);
}

void Aligner::await_headers() {
  const auto has_answered = [](const Track& track) { return track.lane.phase() != Phase::between; };
  held_up_since_.reset();
  const Waiting waiting(WaitFor::input);
  poll_until(
      [&] {
        for (Track& track : tracks_) track.lane.advance(0);
        if (std::ranges::count(tracks_, Phase::announced,
                               [](const Track& track) { return track.lane.phase(); }) == 0)
          return std::ranges::all_of(tracks_, has_answered);
        return have_all_come(has_answered);
      },
      settings_.cancel);
}

std::optional<Header> Aligner::next_sequence() {
  await_headers();
  const Lane* first = nullptr;
  std::vector<Piece> pieces;
  for (const Track& track : tracks_) {
    const Lane& lane = track.lane;
    pieces.push_back({lane.rank(), lane.header()});
    if (lane.phase() == Phase::announced &&
        (first == nullptr || starts_before(*lane.header(), *first->header())))
      first = &lane;
  }
  if (first == nullptr) return std::nullopt;
  if (const auto silent = std::ranges::find(pieces, nullptr, &Piece::header);
      silent != pieces.end()) {
    if (settings_.is_check) return std::nullopt;
    fail("rank {} has ended without data, so the others' cannot be joined", silent->rank);
  }

  Joined whole{*first->header(), {0}};
  axis_ = whole.header.frame_axis();
  if (settings_.axis) {
    axis_ = cutting_axis(whole.header, *settings_.axis);
    whole = joined(pieces, {first->rank(), first->header()}, axis_);
  }
  first_rank_ = first->rank();
  clock_ = clock_of(whole.header);
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    Track& track = tracks_[i];
    track.piece = *track.lane.header();
    track.place = whole.places[i];
    track.earliest_start = -far_nframe;
    if (track.lane.phase() != Phase::announced) continue;
    track.is_late = false;
    if (settings_.is_check) check_grid(track);
    if (!clock_) track.lane.begin(0);
  }
  begin_those_due(0);
  return whole.header;
}

std::optional<Index> Aligner::start_of(const Track& track) const {
  if (track.lane.phase() != Phase::announced || !clock_) return std::nullopt;
  const std::optional<Scale> own = clock_of(*track.lane.header());
  if (!own) return std::nullopt;
  const Index start =
      std::clamp<Rational>((own->offset - clock_->offset) / clock_->step, -far_nframe, far_nframe)
          .round();
  return start >= track.earliest_start ? std::optional(start) : std::nullopt;
}

void Aligner::check_grid(const Track& track) const {
  const std::optional<Index> start = start_of(track);
  if (!start) return;
  const Header& header = *track.lane.header();
  const double off = ((clock_of(header)->offset - clock_->at(*start)) / clock_->step).to_double();
  if (std::abs(off) <= grid_tolerance(header)) return;
  fail(
      "the frames of rank {} start {:.3g} of a frame {} those of rank {}, so they cannot be joined",
      track.lane.rank(), std::abs(off), off < 0 ? "before" : "after", first_rank_);
}

void Aligner::begin_those_due(Index frame) {
  for (Track& track : tracks_) {
    const std::optional<Index> start = start_of(track);
    if (!start || *start > frame) continue;
    const Header& header = *track.lane.header();
    if (!mismatch(track.piece, header, axis_).empty() ||
        (settings_.axis && header.axes[axis_] != track.piece.axes[axis_])) {
      fail("the stream of rank {} has changed its layout or its coordinates, while others go on",
           track.lane.rank());
    }
    check_grid(track);
    track.lane.begin(*start);
  }
}

bool Aligner::advance(const WriteGulp& out) {
  const Index frame = out.first_frame();
  const auto has_frames = [](const Track& track) { return track.lane.nframe_held() > 0; };
  for (Track& track : tracks_) {
    const bool was_streaming = track.lane.phase() == Phase::streaming;
    if (const Index nlate = track.lane.advance(frame, tracks_.size() == 1 ? &out : nullptr))
      totals_.nlate += nlate;
    if (was_streaming) track.earliest_start = track.lane.position();
    if (has_frames(track)) track.is_late = false;
  }
  if (std::ranges::none_of(tracks_, has_frames)) {
    return std::ranges::none_of(
        tracks_, [](const Track& track) { return track.lane.phase() == Phase::streaming; });
  }
  begin_those_due(frame);
  return have_all_come([&](const Track& track) {
    const Phase phase = track.lane.phase();
    return has_frames(track) || phase == Phase::announced || phase == Phase::ended;
  });
}

void Aligner::flag_missing(Track& track, Index nframe, WriteGulp& out) {
  out.flag({out.box()
                .with(track.piece.frame_axis(), out.first_frame(), nframe)
                .with(axis_, track.place, track.piece.axes[axis_].length)});
  if (std::exchange(track.has_warned, true)) return;
  const std::optional<Index> start = start_of(track);
  const std::string why =
      track.is_late ? fmt::format("has sent nothing for {:g} s", *settings_.timeout_s)
      : start       ? fmt::format("starts {} frames ({:.6g} s) later", *start - out.first_frame(),
                                  (clock_->step * (*start - out.first_frame())).to_double())
                    : "has ended before the others";
  warn("{}: from frame {}, the part of rank {} is flagged, because it {}", settings_.name,
       out.first_frame(), track.lane.rank(), why);
}

Index Aligner::fill(WriteGulp& out) {
  held_up_since_.reset();
  // Only the time in which nothing is on its way counts as waiting.
  std::optional<Waiting> waiting;
  poll_until(
      [&] {
        if (advance(out)) return true;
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
    if (const Index nheld = track.lane.nframe_held(); nheld > 0) {
      nframe = std::min(nframe, nheld);
      ++nholder;
    } else if (const std::optional<Index> start = start_of(track)) {
      nframe = std::min(nframe, *start - out.first_frame());
    }
  }
  if (nholder == 0) return 0;
  if (nholder < tracks_.size()) totals_.nincomplete += nframe;
  for (Track& track : tracks_) {
    if (track.lane.nframe_held() > 0) {
      track.lane.give(nframe, out, axis_, track.place);
    } else {
      flag_missing(track, nframe, out);
    }
  }
  return nframe;
}

}  // namespace bifrost::detail::ranks
