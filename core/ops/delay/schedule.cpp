#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/delay/schedule.hpp>
#include <limits>
#include <unordered_map>
#include <unordered_set>

namespace bifrost::detail {
namespace {

class Scheduler {
 public:
  Scheduler(const SumGraph& graph, std::span<const int> source_rows)
      : graph_(graph), source_rows_(source_rows) {}

  Schedule make(std::span<const int> targets, int first_row, bool by_level) {
    visit(targets);
    for (const int target : targets) {
      Use& use = uses_[target];
      use.row = ~first_row++;
      use.least_lag = use.most_lag = 0;
    }
    for (auto i = std::ssize(order_) - 1; i >= 0; --i) pass_on_lags(order_[i]);
    if (by_level) {
      std::ranges::sort(order_, {},
                        [&](int value) { return std::pair(uses_[value].level, value); });
    }
    result_.rows = {std::numeric_limits<Index>::max(), 0};
    for (std::size_t i = 0; i < order_.size(); ++i) {
      add_step(order_[i]);
      const bool ends_level =
          i + 1 == order_.size() || uses_[order_[i + 1]].level != uses_[order_[i]].level;
      if (by_level && !ends_level) continue;
      if (by_level) result_.level_ends.push_back(std::ssize(result_.steps));
      free_.insert(free_.end(), finished_.begin(), finished_.end());
      finished_.clear();
    }
    place_fetches();
    return std::move(result_);
  }

 private:
  struct Use {
    int level = 0;
    int nuser = 0;
    int least_lag = std::numeric_limits<int>::max();
    int most_lag = 0;
    int row = 0;
  };

  std::span<const SumGraph::Term> terms_of(int value) const {
    const SumGraph::Sum& sum = graph_.sums[value - graph_.ninput];
    return std::span(sum.terms).first(sum.nterm);
  }

  // Values of one band differ in a term or two, so made in a row they find the rest in cache.
  void visit(std::span<const int> values) {
    for (std::size_t place = 0; place < SumGraph::most_terms; ++place) {
      std::vector<int> needed;
      for (const int value : values) {
        const auto terms = terms_of(value);
        if (place < terms.size() && source_rows_[terms[place].value] < 0 &&
            !uses_.contains(terms[place].value))
          needed.push_back(terms[place].value);
      }
      if (!needed.empty()) visit(needed);
    }
    for (const int value : values) {
      if (uses_.contains(value)) continue;
      int level = 0;
      for (const SumGraph::Term& term : terms_of(value)) {
        if (source_rows_[term.value] >= 0) continue;
        Use& used = uses_[term.value];
        ++used.nuser;
        level = std::max(level, used.level + 1);
      }
      uses_[value].level = level;
      order_.push_back(value);
    }
  }

  void pass_on_lags(int value) {
    // A term without a lag is then as aligned as its sum.
    uses_[value].most_lag = static_cast<int>(round_up(uses_[value].most_lag, 8));
    const Use use = uses_[value];
    for (const SumGraph::Term& term : terms_of(value)) {
      if (source_rows_[term.value] >= 0) continue;
      Use& used = uses_[term.value];
      used.least_lag = std::min(used.least_lag, use.least_lag + term.lag);
      used.most_lag = std::max(used.most_lag, use.most_lag + term.lag);
    }
  }

  // One row a step, so that memory is kept busy all through the arithmetic.
  void place_fetches() {
    constexpr Index least_lead = 4;
    const Index nstep = std::ssize(result_.steps);
    result_.fetches.resize(nstep);
    Index place = nstep;
    for (auto i = std::ssize(first_reads_) - 1; i >= 0; --i) {
      auto [step, fetch] = first_reads_[i];
      place = std::min(place - 1, step - least_lead);
      fetch.is_for_next = place < 0;
      Index spot = (place % nstep + nstep) % nstep;
      while (spot > 0 && result_.fetches[spot].row >= 0) --spot;
      if (result_.fetches[spot].row < 0) result_.fetches[spot] = fetch;
    }
  }

  // A slot starts `most_lag` samples before the tile.
  void add_step(int value) {
    Use& use = uses_[value];
    if (use.row >= 0) {
      if (free_.empty()) free_.push_back(result_.nslot++);
      use.row = free_.back();
      free_.pop_back();
    }
    gpu::DelayStep step{use.row, use.most_lag - use.least_lag, 0, {}, {}};
    for (const SumGraph::Term& term : terms_of(value)) {
      const int lag = use.most_lag + term.lag;
      if (const int row = source_rows_[term.value]; row >= 0) {
        if (rows_read_.insert(row).second)
          first_reads_.push_back({std::ssize(result_.steps), {row, -lag}});
        step.rows[step.nterm] = ~row;
        step.offsets[step.nterm++] = -lag;
        result_.rows = {std::min<Index>(result_.rows.begin, row),
                        std::max<Index>(result_.rows.end, row + 1)};
        result_.reach = std::max<Index>(result_.reach, lag);
      } else {
        Use& used = uses_[term.value];
        step.rows[step.nterm] = used.row;
        step.offsets[step.nterm++] = used.most_lag - lag;
        if (--used.nuser == 0) finished_.push_back(used.row);
      }
    }
    result_.most_extra = std::max(result_.most_extra, step.extra);
    result_.steps.push_back(step);
  }

  const SumGraph& graph_;
  std::span<const int> source_rows_;
  std::unordered_map<int, Use> uses_;
  std::unordered_set<int> rows_read_;
  std::vector<std::pair<Index, Schedule::Fetch>> first_reads_;
  std::vector<int> order_;
  std::vector<int> free_;
  /// Slots that have been read for the last time, by steps that may still be running.
  std::vector<int> finished_;
  Schedule result_;
};

}  // namespace

Schedule schedule(const SumGraph& graph, std::span<const int> source_rows,
                  std::span<const int> targets, int first_row, bool by_level) {
  return Scheduler(graph, source_rows).make(targets, first_row, by_level);
}

}  // namespace bifrost::detail
