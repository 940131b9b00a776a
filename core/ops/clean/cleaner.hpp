#pragma once

#include <bifrost/core/ops/clean/passes.hpp>
#include <deque>

namespace bifrost::detail {

/// Cleans one stream of spectra, a cell at a time. A cell is corrected by the medians over the
/// cells around it, which no single pulse can move.
class Cleaner {
 public:
  /// How many cells on each side count, and so how many must be measured ahead of the one cleaned.
  static constexpr Index radius = 4;
  static constexpr Index lookahead = radius + 1;
  /// Cells are a multiple of this long.
  static constexpr Index cell_grain = Index{2} * gpu::part_nspectrum;

  struct Settings {
    Index cell_nspectrum = cell_grain;
    /// For each channel, whether it is always masked.
    std::vector<bool> mask{};
    /// 0 finds no bad channels.
    double mask_sigma = 0;
    bool zero_dm = false;
  };
  explicit Cleaner(Settings settings);

  /// For the cells that are cleaned from now on.
  void set_mask(std::vector<bool> mask) { settings_.mask = std::move(mask); }

  Index nmeasured() const { return first_cell_ + std::ssize(cells_); }
  /// Takes the next cell. Only the last may be short.
  void measure(const ArrayView& spectra, std::vector<Gap> gaps, WorkerPool& pool);

  /// Cleans the oldest cell that has not been, which it is given again. Returns what is invalid.
  std::span<const Gap> clean(const ArrayView& spectra, const ArrayView& out, WorkerPool& pool);

 private:
  /// What tells a bad channel from its neighbours: spectral kurtosis, which is the variance over
  /// the squared mean; the fourth moment; and how much of the variance is from sample to sample.
  static constexpr std::size_t nsign = 3;

  struct Channel {
    float count = 0;
    float mean = 0;
    float variance = 0;
    std::array<float, nsign> signs{};
  };

  struct Cell {
    std::vector<Gap> gaps;
    std::vector<float> moments;
    std::vector<Channel> channels;
    /// Medians over the cells around. Their `count` is that of a typical one, or 0.
    std::vector<Channel> typical;
    /// For each channel, the largest outburst of any part.
    std::vector<float> outbursts;
  };

  struct Totals;
  Channel typical_of(Index number, Index channel) const;
  /// Fills in what needs the cells around.
  const Cell& settled(Index number, WorkerPool& pool);
  float outburst_of(const Cell& cell, Index part, Index channel) const;
  bool is_lone_outburst(Index part, Index channel) const;
  void mask_outliers(const std::vector<Channel>& channels, Range group);
  void correct_part(Index part, Index nspectrum, const std::vector<Channel>& neighbour);
  void report_losses(Index part, Index nspectrum);

  Settings settings_;
  Index nchan_;
  std::deque<Cell> cells_;
  Cell spare_;
  Index first_cell_ = 0;
  Index ncleaned_ = 0;
  std::vector<char> masked_;
  std::vector<float> corrections_;
  std::vector<Gap> invalid_;
};

}  // namespace bifrost::detail
