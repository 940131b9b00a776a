#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bifrost/blocks/net/capture/sorter.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/memory_budget.hpp>
#include <bifrost/core/host/text.hpp>
#include <map>

namespace bifrost::detail::net {
namespace {

// How long packets may be held before a course is chosen from what there is.
constexpr std::chrono::milliseconds patience{500};
constexpr Index usual_width = 256;
constexpr Index usual_window_nbyte = Index{64} << 20;
constexpr Index least_usual_width = 2;
constexpr Index least_usual_max_gap = 16;
constexpr Index untimed_max_gap = 1024;
constexpr Index largest_set_nbyte = Index{8} << 30;
// Leaves room to add to a sequence number.
constexpr Word count_limit = Word{1} << 62;

Index sets_in_a_second(const Rational& set_seconds) {
  return std::min<Rational>(1 / set_seconds, 1 << 30).floor();
}

}  // namespace

std::optional<Rational> set_duration(const Layout& layout) {
  const Axis& frames = layout.header.axes[0];
  if (!frames.scale || !is_time_unit(frames.unit) || frames.scale->step <= 0) return std::nullopt;
  return frames.scale_in("s").step * layout.extent[0];
}

Sorter::Sorter(std::unique_ptr<PacketFormat> format, const CaptureOptions& options, Intake& intake,
               CaptureStats& stats)
    : format_(std::move(format)),
      nsource_(options.nsrc),
      asked_width_(options.window),
      asked_max_gap_(options.max_gap),
      intake_(intake),
      stats_(stats),
      pen_(stats) {}

inline Verdict Sorter::decode(Bytes bytes, Index& memo, Decoded& decoded) const {
  Packet& packet = decoded.packet;
  packet.memo = memo;
  const Verdict verdict = format_->decode(bytes, packet);
  memo = packet.memo;
  if (verdict != Verdict::data && verdict != Verdict::undetermined) return verdict;
  if (packet.source < 0 || packet.source >= nsource_) return Verdict::unknown_source;
  if (verdict == Verdict::undetermined) return verdict;
  if (packet.count >= count_limit) return Verdict::bad_header;
  const bool counts_sets = packet.step == 1;
  decoded.number = static_cast<Index>(counts_sets ? packet.count : packet.count / packet.step);
  decoded.setup = {packet.setup, packet.step, counts_sets ? 0 : packet.count % packet.step,
                   packet.whole_nbyte > 0 ? packet.whole_nbyte : std::ssize(packet.payload)};
  return Verdict::data;
}

inline Misfit Sorter::misfit_of(const Decoded& decoded) const {
  if (!window_ || !(decoded.setup == setup_)) return Misfit::foreign;
  if (window_->is_late(decoded.number))
    return window_->was_missed(decoded.number, decoded.packet.source) ? Misfit::overdue
                                                                      : Misfit::late;
  if (decoded.number > window_->newest() + std::max<Index>(1, window_->width()))
    return Misfit::ahead;
  if (tunings_[decoded.packet.band] == decoded.packet.tuning) return Misfit::none;
  return decoded.number < window_->unready() ? Misfit::conflict : Misfit::retuned;
}

void Sorter::count_refusal(Verdict verdict, Bytes bytes) {
  const Index count = ++(verdict == Verdict::control          ? stats_.packets_control
                         : verdict == Verdict::wrong_size     ? stats_.invalid_size
                         : verdict == Verdict::unknown_source ? stats_.invalid_source
                         : verdict == Verdict::flagged        ? stats_.invalid_flag
                                                              : stats_.invalid_header);
  if (count > 1 || verdict == Verdict::control || verdict == Verdict::flagged) return;
  const Index source = latest_.packet.source;
  const std::string detail =
      verdict == Verdict::wrong_size   ? ""
      : verdict == Verdict::bad_header ? format_->objection(bytes)
      : source < 0 || source >= nsource_
          ? fmt::format("it is number {} from src0, and nsrc is {}", source, nsource_)
          : "";
  log(Severity::notice,
      fmt::format("the first packet {} has {} bytes, and starts {:02x}{}{}",
                  verdict == Verdict::wrong_size   ? "of the wrong size"
                  : verdict == Verdict::bad_header ? "with a bad header"
                                                   : "from an unknown source",
                  bytes.size(),
                  fmt::join(std::span(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                      std::min<std::size_t>(16, bytes.size())),
                            " "),
                  detail.empty() ? "" : ": ", detail));
}

inline bool Sorter::readmit(Index end) {
  if (!pen_.has_early(end)) return false;
  std::vector<Kept> early = pen_.release_early(end);
  const bool any = !early.empty();
  intake_.put_back(std::move(early));
  return any;
}

[[gnu::always_inline]] inline Sorter::Step Sorter::offer(Bytes bytes, Index& memo) {
  Decoded& decoded = latest_;
  const Verdict verdict = decode(bytes, memo, decoded);
  if (verdict != Verdict::data && verdict != Verdict::undetermined) {
    count_refusal(verdict, bytes);
    return Step::next;
  }

  Misfit misfit = verdict == Verdict::data ? misfit_of(decoded) : Misfit::undetermined;
  if (misfit == Misfit::none) {
    if (decoded.number > window_->newest()) {
      if (pen_.blocks(decoded.number)) {
        if (!choose_course()) pen_.make_room(decoded.number);
        return Step::again;
      }
      // The sets that seem to be lost may have had another setup, for a short while.
      if (!pen_.empty() && pen_.fills({window_->newest() + 1, decoded.number}) && choose_course())
        return Step::again;
      window_->advance(decoded.number);
      pen_.note_progress(decoded.number, window_->width());
      // Not sooner, so that a stray does not take the place of a packet that comes in order.
      if (readmit(decoded.number)) return Step::again;
    }
    if (!window_->has_room(decoded.number)) return Step::pause;
    const Window::Outcome outcome = window_->place(decoded.number, decoded.packet);
    if (outcome == Window::Outcome::placed) {
      ++stats_.packets_good;
      stats_.bytes_good += std::ssize(decoded.packet.payload);
      pen_.note_placed(decoded.packet.band, decoded.number);
      return Step::next;
    }
    misfit = outcome == Window::Outcome::conflict ? Misfit::conflict : Misfit::duplicate;
  }
  hold(bytes, memo, misfit);
  return Step::again;
}

bool Sorter::sort(Index nset) {
  while (!next_window_ && (!window_ || window_->nready() < nset)) {
    if (intake_.empty()) return true;
    const Step step = offer(intake_.front(), intake_.front_memo());
    if (step == Step::pause) break;
    if (step == Step::next) intake_.pop();
  }
  return false;
}

void Sorter::hold(Bytes bytes, Index memo, Misfit misfit) {
  Suspect suspect;
  suspect.kept = {{bytes.begin(), bytes.end()}, memo};
  intake_.pop();
  decode(suspect.kept.bytes, suspect.kept.memo, suspect);
  suspect.misfit = misfit;
  suspect.is_remote =
      misfit == Misfit::late && suspect.number < window_->first() - max_gap_ - window_->width();
  if (window_)
    suspect.expiry =
        (misfit == Misfit::retuned ? suspect.number : window_->newest()) + window_->width();
  pen_.hold(std::move(suspect));
  if (pen_.is_due(present_width(), nsource_) && !choose_course()) pen_.make_room(0);
}

Index Sorter::width_for(Index set_nbyte, const std::optional<Rational>& set_seconds) const {
  const Index fitting = std::min(usual_window_nbyte / std::max<Index>(1, set_nbyte),
                                 set_seconds ? sets_in_a_second(*set_seconds) : usual_width);
  return asked_width_.value_or(std::clamp(fitting, least_usual_width, usual_width));
}

Index Sorter::present_width() {
  if (window_) return window_->width();
  const Suspect& latest = pen_.suspects().back();
  return width_for(nsource_ * std::max(latest.setup.nbyte, std::ssize(latest.packet.payload)),
                   std::nullopt);
}

// Returns whether some of the fresh suspects turn out to belong to the open sequence.
bool Sorter::relearn() {
  std::vector<Bytes> run;
  for (const Suspect& suspect : pen_.suspects()) {
    if (pen_.is_fresh(suspect)) run.emplace_back(suspect.kept.bytes);
  }
  if (run.empty()) return false;
  format_->learn(run);
  bool belongs = false;
  for (Suspect& suspect : pen_.suspects()) {
    const Setup before = suspect.setup;
    Decoded& decoded = suspect;
    decoded = {};
    if (decode(suspect.kept.bytes, suspect.kept.memo, decoded) != Verdict::data) {
      suspect.misfit = Misfit::undetermined;
    } else if (!(suspect.setup == before)) {
      suspect.misfit = misfit_of(decoded);
      belongs = belongs || suspect.misfit == Misfit::none;
    }
  }
  return belongs;
}

bool Sorter::choose_course(Haste haste) {
  if (pen_.empty()) return false;
  // A straggler from before a gap must not make strays of the packets after it.
  if (const Index reach =
          window_ ? window_->newest() + std::max(max_gap_ + 1, window_->width()) + 1 : 0;
      pen_.has_stale_early(reach))
    return readmit(reach);
  if (relearn()) {
    intake_.put_back(pen_.release(0));
    return true;
  }
  std::vector<std::size_t> chosen =
      pen_.choose(std::max<Index>(1, present_width()), max_gap_,
                  window_ ? std::optional(window_->newest()) : std::nullopt, haste);
  if (chosen.empty()) return false;

  const Suspect& leader = pen_.suspects()[chosen.front()];
  if (leader.misfit == Misfit::ahead && leader.number - window_->newest() - 1 <= max_gap_) {
    window_->advance(leader.number);
    intake_.put_back(pen_.release(chosen.front()));
    return true;
  }
  try {
    open_next(chosen);
  } catch (const Error& error) {
    if (std::exchange(refusal_, error.what()) != error.what())
      warn("packets are being dropped: {}", error.what());
    std::size_t position = 0;
    pen_.give_up([&](const Suspect&) { return std::ranges::binary_search(chosen, position++); });
    return true;
  }
  intake_.put_back(pen_.release(chosen.front()));
  return true;
}

Opening Sorter::opening_for(const std::vector<std::size_t>& chosen, bool splits) {
  const auto& suspects = pen_.suspects();
  const Suspect& leader = suspects[chosen.front()];
  const Index earliest = leader.number - present_width();
  Opening opening{leader.packet};
  Index first = leader.number;
  for (const std::size_t i : chosen) {
    opening.members.emplace_back(suspects[i].kept.bytes);
    opening.counts.push_back(suspects[i].packet.count);
    if (suspects[i].number >= earliest) first = std::min(first, suspects[i].number);
  }
  opening.packet.count = first * leader.setup.step + leader.setup.phase;

  // A band starts with its earliest tuning that a second packet confirms.
  for (std::size_t band = 0; band < opening.tunings.size(); ++band) {
    std::map<Word, std::pair<Index, Index>> sightings;
    for (const std::size_t i : chosen) {
      if (suspects[i].packet.band != static_cast<int>(band)) continue;
      auto& [since, count] =
          sightings.try_emplace(suspects[i].packet.tuning, suspects[i].number, 0).first->second;
      since = std::min(since, suspects[i].number);
      ++count;
    }
    const auto best = std::ranges::min_element(sightings, {}, [](const auto& entry) {
      return std::pair(entry.second.second < 2, entry.second.first);
    });
    if (splits) opening.tunings.at(band) = tunings_.at(band);
    if (best != sightings.end() && (!splits || best->second.first == first))
      opening.tunings.at(band) = best->first;
  }
  return opening;
}

void Sorter::open_next(const std::vector<std::size_t>& chosen) {
  const Suspect& leader = pen_.suspects()[chosen.front()];
  const bool splits =
      leader.misfit == Misfit::retuned && std::ranges::all_of(chosen, [&](std::size_t i) {
        return pen_.suspects()[i].number >= window_->unready();
      });
  const Opening opening = opening_for(chosen, splits);
  const auto first = static_cast<Index>(opening.packet.count / leader.setup.step);

  Layout layout = format_->describe(opening);
  Header& header = layout.header;
  header.validate();
  const Index set_nbyte = checked_product(leader.setup.nbyte, nsource_);
  if (set_nbyte > largest_set_nbyte)
    fail("one sequence number would hold {}", format_bytes(set_nbyte));
  if (header.frame_nbit() % 8 != 0) fail("a frame of {} is not whole bytes", header.summary());
  const std::optional<Rational> seconds = set_duration(layout);
  std::string start = std::to_string(opening.packet.count);
  if (seconds) {
    start = format_utc(header.axes[0].scale_in("s").offset);
    std::erase(start, ':');
  }
  if (header.name.empty()) header.name = fmt::format("{}_{}", format_->settings().name, start);
  header.time_tag = opening.packet.count;

  const Index width = width_for(set_nbyte, seconds);
  constexpr Index ring_nwindow = 3;
  MemoryBudget().claim(checked_product(set_nbyte, ring_nwindow * (width + 3)),
                       "a ring for their window");
  next_window_ = std::make_unique<Window>(std::move(layout), first,
                                          std::min(leader.number, first + width), width, stats_);
  next_setup_ = leader.setup;
  next_tunings_ = opening.tunings;
  if (!window_) return;

  Index end = window_->newest() + 1;
  const bool same_grid = leader.setup.step == setup_.step && leader.setup.phase == setup_.phase;
  if (splits && first < end) {
    Window::Remainder remainder = window_->take_remainder(first);
    // One source may be retuned later than another of its band, and would now be mislabelled.
    for (std::size_t slot = 0; slot < remainder.marks.size(); ++slot) {
      const Index band = static_cast<Index>(slot) % nsource_ / window_->layout().band_nsource;
      if (remainder.marks[slot] == 0 || tunings_.at(band) == next_tunings_.at(band)) continue;
      remainder.marks[slot] = 0;
      --stats_.packets_good;
      ++stats_.invalid_stray;
      stats_.bytes_good -= setup_.nbyte;
    }
    next_window_->adopt(std::move(remainder));
    end = first;
  } else if (same_grid && first > end && first - end <= window_->width()) {
    end = first;
  } else if (same_grid && first > end) {
    stats_.numbers_skipped +=
        std::min(first - end, static_cast<Index>(count_limit) - stats_.numbers_skipped);
  }
  window_->close(end);
}

bool Sorter::begin_sequence() {
  if (!next_window_) return false;
  window_ = std::move(next_window_);
  setup_ = next_setup_;
  tunings_ = next_tunings_;
  const std::optional<Rational> seconds = set_duration(window_->layout());
  max_gap_ = asked_max_gap_.value_or(
      std::max(least_usual_max_gap, seconds ? sets_in_a_second(*seconds) : untimed_max_gap));
  pen_.start_sequence();
  ++stats_.sequences;
  return true;
}

bool Sorter::hurry(bool ever) { return choose_course(ever ? Haste::end : Haste::pause); }

void Sorter::keep_patience(std::chrono::steady_clock::time_point now) {
  if (!pen_.has_fresh() || stats_.packets_good != good_when_held_ || !held_since_) {
    held_since_ = pen_.has_fresh() ? std::optional(now) : std::nullopt;
    good_when_held_ = stats_.packets_good;
  } else if (now - *held_since_ >= patience) {
    held_since_ = now;
    hurry(false);
  }
}

void Sorter::flush() {
  if (window_ && !next_window_ && !window_->is_closed()) window_->flush();
}

void Sorter::finish() {
  const auto nundetermined =
      std::ranges::count(pen_.suspects(), Misfit::undetermined, &Suspect::misfit);
  pen_.release(pen_.suspects().size());
  if (window_) return window_->close(window_->newest() + 1);
  if (nundetermined > 0) fail("{} packets came, but {}", nundetermined, format_->lack());
  if (!refusal_.empty()) fail("no packet could be used: {}", refusal_);
}

}  // namespace bifrost::detail::net
