#include <bifrost/core/ops/delay/sum_graph.hpp>
#include <cmath>
#include <map>

namespace bifrost::detail {
namespace {

class FdmtBuilder {
 public:
  explicit FdmtBuilder(const FdmtShape& shape) : shape_(shape) {
    graph_.ninput = static_cast<int>(shape.nchan);
    build_tree();
    // A subband of the first phase should be few enough channels to stay in cache.
    kept_round_ = std::max(0, bands_.back().round - (shape.nchan > 4096 ? 6 : 4));
  }

  SumGraph build() && {
    const int root = static_cast<int>(bands_.size()) - 1;
    for (auto row = static_cast<int>(shape_.rows.begin); row < shape_.rows.end; ++row) {
      const bool waits = shape_.latency > 0 && !shape_.negative_delays;
      const int lag = waits ? static_cast<int>(shape_.latency) - row : 0;
      std::vector<SumGraph::Term> terms;
      expand(root, row, lag, round_below(root), true, terms);
      graph_.outputs.push_back(graph_.add(terms));
    }
    for (const Band& band : bands_) {
      if (band.kept.empty()) continue;
      std::vector<int>& group = graph_.kept.emplace_back();
      for (const auto& [row, value] : band.kept) group.push_back(value);
    }
    return std::move(graph_);
  }

 private:
  /// Channels count up in frequency.
  struct Band {
    Index lowest;
    Index highest;
    int round = 0;
    int lower = -1;
    int upper = -1;
    std::map<int, int> values{};
    std::map<int, int> kept{};
  };

  void build_tree() {
    std::vector<int> level;
    for (Index channel = 0; channel < shape_.nchan; ++channel) {
      level.push_back(static_cast<int>(channel));
      bands_.push_back({channel, channel});
    }
    for (int round = 1; level.size() > 1; ++round) {
      // The band left over is the highest and the lowest by turns.
      const bool is_odd = level.size() % 2 == 1;
      const std::size_t first = is_odd && round % 2 == 0 ? 1 : 0;
      std::vector<int> next(level.begin(), level.begin() + static_cast<Index>(first));
      for (std::size_t i = first; i + 1 < level.size(); i += 2) {
        next.push_back(static_cast<int>(bands_.size()));
        bands_.push_back(
            {bands_[level[i]].lowest, bands_[level[i + 1]].highest, round, level[i], level[i + 1]});
      }
      if (is_odd && first == 0) next.push_back(level.back());
      level = std::move(next);
    }
  }

  int input_of(Index channel) const {
    return static_cast<int>(shape_.freq_step < 0 ? shape_.nchan - 1 - channel : channel);
  }

  double spread(Index from, Index to) const {
    const auto law = [&](Index channel) {
      return std::pow(shape_.first_freq + shape_.freq_step * input_of(channel), shape_.exponent);
    };
    return law(from) - law(to);
  }

  int round_below(int band) const {
    const int round = bands_[band].round;
    return std::max(0, round - ((bands_.back().round - round) % 2 == 0 ? 2 : 1));
  }

  // Appends the terms of a row, in bands that were made by round `floor`.
  void expand(int number, int row, int lag, int floor, bool is_late,
              std::vector<SumGraph::Term>& terms) {
    const Band& band = bands_[number];
    if (band.round <= floor) {
      const bool crosses = is_late && band.round <= kept_round_;
      terms.push_back({crosses ? kept_value(number, row) : value(number, row), lag});
      return;
    }
    const Band& upper = bands_[band.upper];
    const double whole = spread(band.lowest, band.highest);
    const auto rows_to = [&](Index channel) {
      return static_cast<int>(std::lround(row * (spread(band.lowest, channel) / whole)));
    };
    const int lower_row = rows_to(bands_[band.lower].highest);
    const int step = rows_to(upper.lowest);
    const double share = spread(upper.lowest, upper.highest) / spread(0, shape_.nchan - 1);
    const int last_row =
        static_cast<int>(std::ceil(share * static_cast<double>(shape_.rows.end - 1)));
    const int upper_row = row - step - (row - step > last_row ? 1 : 0);
    // A row's time is that of its last sample: at its lowest channel, or if mirrored its highest.
    const bool mirrored = shape_.negative_delays;
    expand(band.lower, lower_row, lag + (mirrored ? row - lower_row : 0), floor, is_late, terms);
    expand(band.upper, upper_row, lag + (mirrored ? row - step - upper_row : step), floor, is_late,
           terms);
  }

  int value(int number, int row) {
    Band& band = bands_[number];
    if (band.round == 0) return input_of(band.lowest);
    if (const auto known = band.values.find(row); known != band.values.end()) return known->second;
    std::vector<SumGraph::Term> terms;
    expand(number, row, 0, round_below(number), band.round > kept_round_, terms);
    return band.values[row] = graph_.add(terms);
  }

  int kept_value(int number, int row) {
    Band& band = bands_[number];
    if (band.round > 0) return band.kept[row] = value(number, row);
    if (band.kept.empty()) band.kept[0] = graph_.add(std::array{SumGraph::Term{value(number, 0)}});
    return band.kept[0];
  }

  FdmtShape shape_;
  std::vector<Band> bands_;
  int kept_round_ = 0;
  SumGraph graph_;
};

}  // namespace

SumGraph fdmt_graph(const FdmtShape& shape) { return FdmtBuilder(shape).build(); }

}  // namespace bifrost::detail
