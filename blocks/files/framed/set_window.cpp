#include <bifrost/blocks/files/framed/set_window.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost::detail::framed {
namespace {

constexpr std::array<std::string_view, 5> fault_texts{
    "have a time that does not fit", "repeat a time, or come too late",
    "share their time with one that has other samples",
    "are from a thread or an input that is neither at its start nor at its end",
    "have another tuning, rate, station or beam than the first"};

}  // namespace

Index SetGrid::slot_of(Index source) const {
  const auto found = std::ranges::lower_bound(sources, source);
  return found != sources.end() && *found == source ? found - sources.begin() : -1;
}

void SetWindow::seek(Index set) {
  spare_.splice(spare_.end(), placed_);
  spare_.splice(spare_.end(), pending_);
  slots_.clear();
  position_ =
      set <= grid_.reach
          ? 0
          : scanner_.position_before(grid_.first_ticks + (set - grid_.reach) * grid_.step_ticks);
  is_in_step_ = false;
  first_set_ = sought_set_ = set;
}

bool SetWindow::load_slab() {
  constexpr Index slab_nbyte = 128 << 10;
  if (position_ >= scanner_.size()) return false;
  if (spare_.empty()) spare_.emplace_back();
  HeldSlab& slab = spare_.front();
  const Index frame_nbyte = scanner_.framing().frame_nbyte;
  scanner_.scan(position_, is_in_step_, slab_nbyte, slab);
  const Index skipped = slab.end - position_ - std::ssize(slab.frames) * frame_nbyte;
  // A seek lands within a frame, and a growing file may end within one.
  const bool is_first = position_ > 0 && placed_.empty() && pending_.empty() && !is_in_step_;
  if (!is_first && !(grid_.is_growing && slab.end == scanner_.size())) skipped_nbyte_ += skipped;
  position_ = slab.end;
  is_in_step_ = slab.ends_in_step;
  std::erase_if(slab.frames, [](const Mark& mark) { return mark.is_invalid; });
  slab.next = 0;
  slab.last_set = -1;
  if (!slab.frames.empty()) pending_.splice(pending_.end(), spare_, spare_.begin());
  return true;
}

const Slab::Frame* SetWindow::peek(std::size_t ahead) {
  if (!pending_.empty() && pending_.front().next == pending_.front().frames.size()) {
    std::list<HeldSlab>& into = pending_.front().last_set < first_set_ ? spare_ : placed_;
    into.splice(into.end(), pending_, pending_.begin());
  }
  do {
    std::size_t left = ahead;
    for (const HeldSlab& slab : pending_) {
      if (slab.next + left < slab.frames.size()) return &slab.frames[slab.next + left];
      left -= slab.frames.size() - slab.next;
    }
  } while (load_slab());
  return nullptr;
}

// A frame far ahead is the first after a break only if those behind it agree.
bool SetWindow::is_stray(const Slab::Frame& frame) {
  const std::size_t set = grid_.sources.size();
  return std::ranges::any_of(
      std::array<std::size_t, 4>{1, 2, set + 1, 2 * set + 1}, [&](std::size_t ahead) {
        const Slab::Frame* later = peek(ahead);
        return later != nullptr &&
               later->ticks >= grid_.first_ticks + first_set_ * grid_.step_ticks &&
               (frame.ticks - later->ticks) / grid_.step_ticks > grid_.reach;
      });
}

void SetWindow::drop(Fault fault) {
  constexpr Index weight = 3;
  ++ndropped_.at(fault);
  distrust_ += weight;
  if (distrust_ <= weight * std::max<Index>(64, 2 * nsource())) return;
  ndropped_ = {};
  fail(
      "{}: near byte {} it is no longer one stream: many frames {}. `bifrost capture --packets` "
      "starts a new sequence at each change",
      name_, position_, fault_texts.at(fault));
}

bool SetWindow::place(const Slab::Frame& frame, Index set) {
  // Sources mostly come in order.
  const bool is_next = last_slot_ + 1 < nsource() && grid_.sources[last_slot_ + 1] == frame.source;
  last_slot_ = is_next ? last_slot_ + 1 : grid_.slot_of(frame.source);
  if (last_slot_ < 0) return drop(unknown_source), false;
  std::optional<Word>& mode = grid_.modes[last_slot_];
  if (mode.value_or(frame.mode) != frame.mode) return drop(other_mode), false;
  mode = frame.mode;
  const auto index = static_cast<std::size_t>((set - first_set_) * nsource() + last_slot_);
  if (index >= slots_.size()) slots_.resize(index + 1);
  if (const std::byte* held = slots_[index]) {
    const Framing& framing = scanner_.framing();
    if (held != &dispute &&
        std::memcmp(held, frame.payload, framing.frame_nbyte - framing.header_nbyte) == 0)
      return drop(repeated), false;
    // One of them has a wrong time, and nothing tells which.
    ndropped_[disputed] += held == &dispute ? 0 : 1;
    slots_[index] = &dispute;
    last_disputed_set_ = std::max(last_disputed_set_, set);
    return drop(disputed), false;
  }
  slots_[index] = frame.payload;
  pending_.front().last_set = std::max(pending_.front().last_set, set);
  distrust_ = std::max<Index>(0, distrust_ - 1);
  return true;
}

void SetWindow::move_to(Range sets) {
  if (sets.begin < first_set_ || sets.begin > end_set_ + 2 * grid_.reach) seek(sets.begin);
  if (sets.begin > end_set_) sought_set_ = sets.begin;
  slots_.erase(slots_.begin(), slots_.begin() + std::min(std::ssize(slots_),
                                                         (sets.begin - first_set_) * nsource()));
  first_set_ = sets.begin;
  end_set_ = sets.end;
  for (auto slab = placed_.begin(); slab != placed_.end();) {
    const auto done = slab++;
    if (done->last_set < first_set_) spare_.splice(spare_.begin(), placed_, done);
  }

  const Index nslot = sets.size() * nsource();
  if (std::ssize(slots_) < nslot) slots_.resize(nslot);
  nempty_ = std::count(slots_.begin(), slots_.begin() + nslot, nullptr);
  // At the end it goes on, to tell of what is left over.
  const bool is_last = sets.end == grid_.nset && !grid_.is_growing;
  // Frames of one time mostly come together, and dividing is slow.
  Index ticks = 0;
  std::lldiv_t sets_in{};
  while (nempty_ > 0 || is_last) {
    const bool is_at_hand =
        !pending_.empty() && pending_.front().next < pending_.front().frames.size();
    const Slab::Frame* frame =
        is_at_hand ? &pending_.front().frames[pending_.front().next] : peek(0);
    if (frame == nullptr) break;
    if (const Index own = frame->ticks - grid_.first_ticks; std::exchange(ticks, own) != own)
      sets_in = std::lldiv(ticks, grid_.step_ticks);
    const Index set = sets_in.quot;
    const bool is_beyond = set >= sets.end + grid_.reach;
    if (ticks < 0 || sets_in.rem != 0 || (set >= grid_.nset && !grid_.is_growing) ||
        (is_beyond && is_stray(*frame))) {
      drop(stray);
    } else if (is_beyond) {
      break;
    } else if (set < first_set_) {
      if (set >= sought_set_) drop(repeated);
    } else if (place(*frame, set) && set < sets.end) {
      --nempty_;
    }
    ++pending_.front().next;
  }
  if (is_last) report();
}

void SetWindow::report() noexcept {
  if (const Index nbyte = std::exchange(skipped_nbyte_, 0); nbyte > 0)
    warn("{}: {} bytes are no whole frames, and are ignored", name_, nbyte);
  for (std::size_t fault = 0; fault < nfault; ++fault) {
    if (const Index count = std::exchange(ndropped_.at(fault), 0); count > 0)
      warn("{}: frames that {} are left out: {}", name_, fault_texts.at(fault), count);
  }
}

}  // namespace bifrost::detail::framed
