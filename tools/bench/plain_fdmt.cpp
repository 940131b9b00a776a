#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/delay/schedule.hpp>
#include <bifrost/tools/bench/plain_fdmt.hpp>
#include <cmath>

namespace bifrost::bench {

PlainFdmt::PlainFdmt(Index nchan, Index nsample, Index ndelay, double first_mhz, double step_mhz)
    : nsample_(nsample) {
  const auto spread = [&](Index low, Index high) {
    const auto law = [&](Index channel) {
      return std::pow(first_mhz + step_mhz * static_cast<double>(channel), -2);
    };
    return law(low) - law(high);
  };
  std::vector<Range> rows;
  for (Index channel = 0; channel < nchan; ++channel) rows.push_back({channel, channel + 1});
  Index most_rows = 0;
  for (Index width = 2; width <= nchan; width *= 2) {
    std::vector<Merge>& merges = levels_.emplace_back();
    std::vector<Range> merged;
    for (Index low = 0; low < nchan; low += width) {
      const Range lower = rows[2 * low / width];
      const Range upper = rows[2 * low / width + 1];
      const double whole = spread(low, low + width - 1);
      const auto count = static_cast<Index>(std::ceil(whole / spread(0, nchan - 1) *
                                                      static_cast<double>(ndelay - 1))) +
                         1;
      merged.push_back({std::ssize(merges), std::ssize(merges) + count});
      for (Index delay = 0; delay < count; ++delay) {
        const auto rows_to = [&](Index channel) -> Index {
          return std::lround(static_cast<double>(delay) * (spread(low, channel) / whole));
        };
        const Index step = rows_to(low + width / 2);
        merges.push_back({std::min(lower.end - 1, lower.begin + rows_to(low + width / 2 - 1)),
                          std::min(upper.end - 1, upper.begin + delay - step), step});
      }
    }
    rows = std::move(merged);
    most_rows = std::max(most_rows, std::ssize(merges));
  }
  for (Array& buffer : buffers_) buffer = Array("f32", {most_rows, nsample});
}

ArrayView PlainFdmt::run(const ArrayView& in, WorkerPool& pool) {
  constexpr Index rows_at_a_time = 16;
  const float* from = in.values<const float>().data();
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const std::vector<Merge>& merges = levels_[level];
    float* to = buffers_[level % 2].values<float>().data();
    pool.run(detail::divide_up(std::ssize(merges), rows_at_a_time), [&](Index task) {
      for (Index row = task * rows_at_a_time;
           row < std::min(std::ssize(merges), (task + 1) * rows_at_a_time); ++row) {
        const Merge& merge = merges[row];
        const float* lower = from + merge.lower * nsample_;
        std::copy_n(lower, merge.delay, to + row * nsample_);
        detail::add_rows(std::array{lower + merge.delay, from + merge.upper * nsample_},
                         nsample_ - merge.delay, to + row * nsample_ + merge.delay);
      }
    });
    from = to;
  }
  return buffers_[(levels_.size() - 1) % 2].slice(0, 0, std::ssize(levels_.back()));
}

}  // namespace bifrost::bench
