#include <bifrost/blocks/antennas/pair_losses.hpp>
#include <map>

// The edges of the gaps cut each axis into segments, within which all inputs have one history.
namespace bifrost::detail {
namespace {

class Segments {
 public:
  Segments(std::span<const Gap* const> gaps, int axis, Index length) : edges_{0, length} {
    for (const Gap* gap : gaps)
      edges_.insert(edges_.end(), {gap->box.begin[axis], gap->box.end(axis)});
    std::ranges::sort(edges_);
    edges_.erase(std::ranges::unique(edges_).begin(), edges_.end());
  }

  Index count() const { return std::ssize(edges_) - 1; }
  Range operator[](Index number) const { return {edges_[number], edges_[number + 1]}; }
  /// The number of the one that starts there.
  Index at(Index edge) const { return std::ranges::lower_bound(edges_, edge) - edges_.begin(); }

 private:
  std::vector<Index> edges_;
};

/// The frames from which a share of the samples is missing. It ends with a share of 0.
using LossHistory = std::vector<std::pair<Index, double>>;

LossHistory history_of(const std::map<Index, double>& changes) {
  LossHistory history;
  double share = 0;
  for (const auto& [frame, change] : changes) {
    share += change;
    history.emplace_back(frame, share < 1e-9 ? 0 : std::min(share, 1.0));
  }
  return history;
}

double nlost_in_either(const LossHistory& a, const LossHistory& b) {
  double total = 0;
  std::array<double, 2> shares{};
  Index now = 0;
  for (auto i = a.begin(), j = b.begin(); i != a.end() || j != b.end();) {
    const bool is_a = j == b.end() || (i != a.end() && i->first <= j->first);
    const auto [frame, share] = is_a ? *i++ : *j++;
    total +=
        std::max(shares[0], shares[1]) * static_cast<double>(frame - std::exchange(now, frame));
    shares[is_a ? 0 : 1] = share;
  }
  return total;
}

void add_band(std::span<const Gap* const> gaps, Range channels, const Shape& inputs, Index nsample,
              std::vector<Gap>& losses) {
  const Segments stations(gaps, 2, inputs[2]);
  const Segments pols(gaps, 3, inputs[3]);
  std::vector<std::map<Index, double>> changes(stations.count() * pols.count());
  for (const Gap* gap : gaps) {
    for (Index s = stations.at(gap->box.begin[2]); s < stations.at(gap->box.end(2)); ++s) {
      for (Index p = pols.at(gap->box.begin[3]); p < pols.at(gap->box.end(3)); ++p) {
        changes[s * pols.count() + p][gap->box.begin[0]] += gap->missing;
        changes[s * pols.count() + p][gap->box.end(0)] -= gap->missing;
      }
    }
  }
  std::vector<LossHistory> histories(changes.size());
  std::ranges::transform(changes, histories.begin(), history_of);

  for (Index row = 0; row < std::ssize(histories); ++row) {
    const Range i = stations[row / pols.count()];
    const Range p = pols[row % pols.count()];
    for (Index q = 0; q < pols.count(); ++q) {
      double before = 0;
      for (Index j = 0; j < stations.count(); ++j) {
        const double missing =
            std::min(1.0, nlost_in_either(histories[row], histories[j * pols.count() + q]) /
                              static_cast<double>(nsample));
        if (missing > 0 && missing == before) {
          losses.back().box.extent[4] += stations[j].size();
        } else if (missing > 0) {
          losses.push_back(
              {{{0, channels.begin, i.begin, p.begin, stations[j].begin, pols[q].begin},
                {1, channels.size(), i.size(), p.size(), stations[j].size(), pols[q].size()}},
               missing});
        }
        before = missing;
      }
    }
  }
}

}  // namespace

std::vector<Gap> pair_losses(std::span<const Gap> gaps, const Shape& inputs, Index nsample) {
  std::vector<const Gap*> all;
  for (const Gap& gap : gaps) all.push_back(&gap);
  const Segments bands(all, 1, inputs[1]);
  std::vector<std::vector<const Gap*>> by_band(bands.count());
  for (const Gap& gap : gaps) {
    for (Index band = bands.at(gap.box.begin[1]); band < bands.at(gap.box.end(1)); ++band)
      by_band[band].push_back(&gap);
  }
  std::vector<Gap> losses;
  for (Index band = 0; band < bands.count(); ++band)
    add_band(by_band[band], bands[band], inputs, nsample, losses);
  return losses;
}

}  // namespace bifrost::detail
