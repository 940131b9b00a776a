#include <bifrost/blocks/net/capture/pen.hpp>
#include <bifrost/core/host/fail.hpp>
#include <numeric>

namespace bifrost::detail::net {
namespace {

constexpr Index most_held_nbyte = Index{512} << 20;
constexpr Index most_unexplained = 1 << 16;

Index nbyte_of(const Suspect& suspect) {
  return std::ssize(suspect.kept.bytes) + Index{sizeof suspect};
}

bool is_behind(Misfit misfit) { return misfit >= Misfit::late; }

bool proves_nothing(Misfit misfit) {
  return misfit == Misfit::duplicate || misfit == Misfit::overdue;
}

/// Suspects of one setup, each within the window's width of the next.
struct Run {
  std::vector<std::size_t> members;
  /// Of the fresh members. Mere repeats are no sign of anything.
  Index npacket = 0;
  Index nfresh_set = 0;
  bool is_behind = true;
  bool is_ahead = true;
  /// Whether another run goes on from it after a gap that would be filled.
  bool leads_on = false;
};

}  // namespace

bool Pen::is_full() const { return nbyte_ >= most_held_nbyte; }

void Pen::count_in(const Suspect& suspect) {
  nbyte_ += nbyte_of(suspect);
  if (suspect.misfit == Misfit::retuned) retune_expiry_ = std::min(retune_expiry_, suspect.expiry);
  if (suspect.misfit == Misfit::ahead) least_ahead_ = std::min(least_ahead_, suspect.number);
  if (suspect.progress != progress_) return;
  ++nfresh_;
  if (suspect.misfit != Misfit::undetermined) fresh_numbers_.insert(suspect.number);
  if (suspect.misfit == Misfit::conflict) conflicting_numbers_.insert(suspect.number);
}

void Pen::recount() {
  nbyte_ = nfresh_ = 0;
  retune_expiry_ = least_ahead_ = never;
  fresh_numbers_ = conflicting_numbers_ = {};
  for (const Suspect& suspect : suspects_) count_in(suspect);
}

void Pen::hold(Suspect suspect) {
  suspect.progress = progress_;
  count_in(suspects_.emplace_back(std::move(suspect)));
}

bool Pen::is_due(Index width, Index nsource) const {
  if (is_full()) return true;
  // Each attempt looks at all of them, so attempts must grow rarer.
  if (nfresh_ < nfresh_at_failure_ + nfresh_at_failure_ / 4 + 1) return false;
  const Index nset = std::max(width, restart_nset) + 1;
  const bool in_parts = suspects_.back().setup.nbyte > std::ssize(suspects_.back().packet.payload);
  return std::ssize(fresh_numbers_) >= nset || std::ssize(conflicting_numbers_) >= restart_nset ||
         (!in_parts && nfresh_ >= 2 * nset * nsource);
}

void Pen::count_out(const Suspect& suspect) {
  if (stats_.invalid_stray == 0 && (suspect.is_remote || !is_behind(suspect.misfit)) &&
      suspect.misfit != Misfit::undetermined) {
    log(Severity::notice,
        fmt::format("the first stray packet is from source {}, with sequence number {}: {}",
                    suspect.packet.source, suspect.number,
                    suspect.misfit == Misfit::ahead ? "ahead of the rest"
                    : suspect.is_remote             ? "far behind the rest"
                                        : "its size, band or rate is not that of the rest"));
  }
  ++(suspect.is_remote                                                     ? stats_.invalid_stray
     : suspect.misfit == Misfit::late || suspect.misfit == Misfit::overdue ? stats_.packets_late
     : is_behind(suspect.misfit) ? stats_.packets_duplicate
                                 : stats_.invalid_stray);
}

bool Pen::fills(Range numbers) const {
  if (numbers.size() < 2) return false;
  std::optional<Index> one;
  for (auto each = suspects_.rbegin(); each != suspects_.rend() && each->progress == progress_;
       ++each) {
    if (each->misfit != Misfit::foreign || each->number < numbers.begin ||
        each->number >= numbers.end)
      continue;
    if (one.value_or(each->number) != each->number) return true;
    one = each->number;
  }
  return false;
}

bool Pen::has_stale_early(Index end) const {
  return std::ranges::any_of(suspects_, [&](const Suspect& each) {
    return each.misfit == Misfit::ahead && each.number < end && !is_fresh(each);
  });
}

std::vector<Kept> Pen::release_early(Index end) {
  std::vector<Kept> released;
  std::deque<Suspect> rest;
  for (Suspect& suspect : suspects_) {
    if (suspect.misfit == Misfit::ahead && suspect.number < end)
      released.push_back(std::move(suspect.kept));
    else
      rest.push_back(std::move(suspect));
  }
  suspects_ = std::move(rest);
  recount();
  return released;
}

void Pen::expire(Index newest, Index width) {
  if (nfresh_ > 0) fresh_numbers_ = conflicting_numbers_ = {};
  nfresh_ = nfresh_at_failure_ = 0;
  const auto has_expired = [&](const Suspect& suspect) {
    // It may merely have overtaken others, around a gap.
    if (suspect.misfit == Misfit::ahead && suspect.number <= newest + 2 * width) return false;
    // A restart is never overtaken by the old course, so those behind need not wait.
    return suspect.expiry < newest || is_behind(suspect.misfit);
  };
  while (!empty() && has_expired(suspects_.front())) {
    count_out(suspects_.front());
    nbyte_ -= nbyte_of(suspects_.front());
    suspects_.pop_front();
  }
  if (empty()) retune_expiry_ = least_ahead_ = never;
}

void Pen::give_up(const std::function<bool(const Suspect&)>& which) {
  std::deque<Suspect> rest;
  for (Suspect& suspect : suspects_) {
    if (which(suspect))
      count_out(suspect);
    else
      rest.push_back(std::move(suspect));
  }
  suspects_ = std::move(rest);
  recount();
}

void Pen::make_room(Index number) {
  Index nold = is_full() ? std::ssize(suspects_) / 4 + 1 : 0;
  const Index nstale = std::ssize(suspects_) - most_unexplained;
  Index position = 0;
  give_up([&](const Suspect& suspect) {
    const bool is_stale = position++ < nstale && suspect.misfit != Misfit::undetermined &&
                          suspect.setup.nbyte == std::ssize(suspect.packet.payload);
    return nold-- > 0 || is_stale || proves_nothing(suspect.misfit) ||
           (suspect.misfit == Misfit::retuned && suspect.expiry < number);
  });
  nfresh_at_failure_ = nfresh_;
}

std::vector<Kept> Pen::release(std::size_t first) {
  std::vector<Kept> released;
  for (std::size_t i = 0; i < suspects_.size(); ++i) {
    if (i < first)
      count_out(suspects_[i]);
    else
      released.push_back(std::move(suspects_[i].kept));
  }
  suspects_.clear();
  recount();
  nfresh_at_failure_ = 0;
  return released;
}

std::vector<std::size_t> Pen::choose(Index width, Index max_gap, std::optional<Index> newest,
                                     Haste haste) const {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < suspects_.size(); ++i) {
    const Suspect& each = suspects_[i];
    const bool may_be_early = each.misfit == Misfit::foreign || each.misfit == Misfit::ahead;
    if (each.misfit != Misfit::undetermined && (is_fresh(each) || may_be_early)) order.push_back(i);
  }
  const auto place = [&](std::size_t i) {
    const Suspect& each = suspects_[i];
    return std::tuple(each.setup, each.number, each.packet.source, each.packet.offset);
  };
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(place(i), i); });

  std::vector<Run> runs;
  Index counted_number = 0;
  for (std::size_t k = 0; k < order.size(); ++k) {
    const Suspect& each = suspects_[order[k]];
    const Suspect* before =
        k > 0 && suspects_[order[k - 1]].setup == each.setup ? &suspects_[order[k - 1]] : nullptr;
    if (before == nullptr || each.number - before->number > width) {
      if (before != nullptr) runs.back().leads_on = each.number - before->number <= max_gap;
      runs.emplace_back();
    }
    Run& run = runs.back();
    run.members.push_back(order[k]);
    run.is_behind = run.is_behind && is_behind(each.misfit);
    run.is_ahead = run.is_ahead && each.misfit == Misfit::ahead;
    if (!is_fresh(each) || proves_nothing(each.misfit) ||
        (k > 0 && place(order[k]) == place(order[k - 1]) && run.npacket > 0))
      continue;
    if (run.npacket++ == 0 || each.number != counted_number) ++run.nfresh_set;
    counted_number = each.number;
  }

  const Run* best = nullptr;
  const Run* largest = nullptr;
  for (Run& run : runs) {
    std::ranges::sort(run.members);
    const bool convinces = run.is_behind ? run.nfresh_set >= (is_full() ? 2 : restart_nset)
                                         : run.nfresh_set >= 2 || (run.is_ahead && run.leads_on);
    if (convinces && (best == nullptr || run.members[0] < best->members[0])) best = &run;
    if (!run.is_behind && (largest == nullptr || run.npacket > largest->npacket)) largest = &run;
  }
  // A single set will do for the first sequence, or as the next after a gap, or as the very last.
  if (best == nullptr && largest != nullptr && (haste != Haste::none || is_full())) {
    const Index step = suspects_[largest->members[0]].number - newest.value_or(0);
    const bool follows =
        step > 0 && step <= max_gap + 1 && (largest->is_ahead || haste == Haste::end);
    const bool is_all = !newest && haste == Haste::end;
    if (is_all || (largest->npacket >= 2 && (!newest || follows || is_full()))) best = largest;
  }
  return best == nullptr ? std::vector<std::size_t>() : best->members;
}

}  // namespace bifrost::detail::net
