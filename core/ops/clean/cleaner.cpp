#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/statistics.hpp>
#include <bifrost/core/ops/clean/cleaner.hpp>
#include <limits>

namespace bifrost::detail {
namespace {

constexpr Index group_nchan = 64;

// Groups of neighbours, of which the last takes what is left over.
void for_each_group(Index nchan, WorkerPool& pool, FunctionRef<void(Range)> visit) {
  const Index ngroup = std::max<Index>(1, nchan / group_nchan);
  pool.run(ngroup, [&](Index group) {
    visit({group * group_nchan, group + 1 == ngroup ? nchan : (group + 1) * group_nchan});
  });
}

// A part in which a channel is constant, or overflows, has no valid sample of it.
float valid_in_part(const float* moments, Index nchan) {
  const float squares = moments[gpu::squares * nchan];
  return squares > 0 && std::isfinite(squares) ? moments[gpu::count * nchan] : 0;
}

}  // namespace

Cleaner::Cleaner(Settings settings)
    : settings_(std::move(settings)), nchan_(std::ssize(settings_.mask)), masked_(nchan_) {}

struct Cleaner::Totals {
  double count = 0, sum = 0, within = 0, between = 0, fourths = 0, normal_fourths = 0, steps = 0;
  double origin = 0;

  void add(const float* part, Index nchan) {
    const double n = valid_in_part(part, nchan);
    if (n == 0) return;
    if (count == 0) origin = part[gpu::mean * nchan];
    const double offset = part[gpu::mean * nchan] - origin;
    const double squares = part[gpu::squares * nchan];
    count += n;
    sum += n * offset;
    between += n * offset * offset;
    within += squares;
    fourths += part[gpu::fourths * nchan] * squares * squares;
    normal_fourths += 3 * squares * squares / n;
    steps += part[gpu::steps * nchan];
  }
  Channel summary() const;
};

Cleaner::Channel Cleaner::Totals::summary() const {
  if (count < 8) return {};
  const double mean = origin + sum / count;
  const double squares = within + std::max(0.0, between - sum * sum / count);
  const double variance = squares / (count - 1);
  // Only powers have a spectral kurtosis, and their scatter is at most about their mean.
  const double relative = mean > 0 ? std::min(16.0, variance / (mean * mean)) : 16;
  const auto logarithm = [](double value) {
    return std::log(static_cast<float>(value > 1e-30 ? std::min(value, 1e30) : 1e-30));
  };
  return {static_cast<float>(count),
          static_cast<float>(mean),
          static_cast<float>(variance),
          {logarithm(relative), logarithm(fourths / normal_fourths), logarithm(steps / squares)}};
}

void Cleaner::measure(const ArrayView& spectra, std::vector<Gap> gaps, WorkerPool& pool) {
  Cell& cell = cells_.emplace_back(std::move(spare_));
  cell.gaps = std::move(gaps);
  cell.typical.clear();
  cell.channels.resize(nchan_);
  find_padding(spectra, cell.gaps);
  take_moments(spectra, cell.gaps, cell.moments, pool);
  for_each_group(nchan_, pool, [&](Range group) {
    std::array<Totals, 2 * group_nchan> totals{};
    for (Index part = 0; part < std::ssize(cell.moments); part += gpu::nmoment * nchan_) {
      for (Index i = 0; i < group.size(); ++i)
        totals[i].add(&cell.moments[part + group.begin + i], nchan_);
    }
    for (Index i = 0; i < group.size(); ++i) cell.channels[group.begin + i] = totals[i].summary();
  });
}

Cleaner::Channel Cleaner::typical_of(Index number, Index channel) const {
  const auto at = [&](Index cell) -> const Channel& {
    return cells_[cell - first_cell_].channels[channel];
  };
  const Range around{std::max<Index>(0, number - radius),
                     std::min(nmeasured(), number + radius + 1)};
  float fullest = 0;
  for (Index cell = around.begin; cell < around.end; ++cell)
    fullest = std::max(fullest, at(cell).count);
  if (fullest == 0) return {};
  const auto is_usable = [&](Index cell) {
    return cell >= around.begin && cell < around.end && 2 * at(cell).count >= fullest;
  };
  std::array<const Channel*, 2 * radius + 1> chosen{};
  std::size_t count = 0;
  const auto median = [&](const auto& field) {
    // An insertion sort without branches, which would be mispredicted.
    std::array<float, 2 * radius + 1> sorted{};
    for (std::size_t i = 0; i < count; ++i) {
      float value = field(*chosen[i]);
      for (std::size_t k = 0; k < i; ++k)
        value = std::max(std::exchange(sorted[k], std::min(sorted[k], value)), value);
      sorted[i] = value;
    }
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
  };

  for (Index cell = around.begin; cell < around.end; ++cell) {
    if (is_usable(cell)) chosen[count++] = &at(cell);
  }
  Channel result{fullest, 0, median([](const Channel& each) { return each.variance; })};
  // With fewer cells, one bright pulse could pass for a bad channel.
  result.signs.fill(std::numeric_limits<float>::quiet_NaN());
  for (std::size_t sign = 0; sign < nsign && count >= 3 && settings_.mask_sigma > 0; ++sign)
    result.signs[sign] = median([&](const Channel& each) { return each.signs[sign]; });

  // The baseline takes cells in pairs, one from each side, so that a steady drift leaves no offset.
  const std::size_t nusable = std::exchange(count, 0);
  if (is_usable(number)) chosen[count++] = &at(number);
  for (Index distance = 1; distance <= radius; ++distance) {
    if (!is_usable(number - distance) || !is_usable(number + distance)) continue;
    chosen[count++] = &at(number - distance);
    chosen[count++] = &at(number + distance);
  }
  for (Index distance = 1; count == 0 && nusable > 0; ++distance) {
    for (const Index cell : {number - distance, number + distance}) {
      if (is_usable(cell)) chosen[count++] = &at(cell);
    }
  }
  result.mean = median([](const Channel& each) { return each.mean; });
  return result;
}

// The energy of a part beyond what is usual, in standard deviations of that.
float Cleaner::outburst_of(const Cell& cell, Index part, Index channel) const {
  const float* moments = &cell.moments[part * gpu::nmoment * nchan_ + channel];
  const Channel& usual = cell.typical[channel];
  const float count = moments[gpu::count * nchan_];
  const float offset = moments[gpu::mean * nchan_] - usual.mean;
  const float energy = (moments[gpu::squares * nchan_] + count * offset * offset) / usual.variance;
  return usual.count > 0 ? (energy - count) / std::sqrt(2.0F * gpu::part_nspectrum) : 0;
}

const Cleaner::Cell& Cleaner::settled(Index number, WorkerPool& pool) {
  number = std::clamp<Index>(number, 0, nmeasured() - 1);
  Cell& cell = cells_[number - first_cell_];
  if (!cell.typical.empty()) return cell;
  cell.typical.resize(nchan_);
  cell.outbursts.assign(nchan_, 0);
  const Index npart = std::ssize(cell.moments) / (gpu::nmoment * nchan_);
  for_each_group(nchan_, pool, [&](Range group) {
    for (Index channel = group.begin; channel < group.end; ++channel)
      cell.typical[channel] = typical_of(number, channel);
    for (Index part = 0; part < npart; ++part) {
      for (Index channel = group.begin; channel < group.end; ++channel)
        cell.outbursts[channel] =
            std::max(cell.outbursts[channel], outburst_of(cell, part, channel));
    }
  });
  return cell;
}

// A pulse, however bright or dispersed, also shows in the channels nearby at about that time.
bool Cleaner::is_lone_outburst(Index part, Index channel) const {
  constexpr Index fewest_channels = 16;
  const Cell& cell = cells_[ncleaned_ - first_cell_];
  const auto threshold = static_cast<float>(2 * settings_.mask_sigma);
  if (cell.outbursts[channel] <= threshold || threshold == 0 || nchan_ < fewest_channels)
    return false;
  float nearby = threshold / 4;
  for (Index number = std::max<Index>(0, ncleaned_ - 1);
       number < std::min(nmeasured(), ncleaned_ + 2); ++number) {
    for (const Index distance : {-4, -3, -2, 2, 3, 4}) {
      const Index other = channel + distance;
      if (other >= 0 && other < nchan_ && masked_[other] == 0)
        nearby = std::max(nearby, cells_[number - first_cell_].outbursts[other]);
    }
  }
  return outburst_of(cell, part, channel) > 4 * nearby;
}

void Cleaner::mask_outliers(const std::vector<Channel>& channels, Range group) {
  // The variance of each sign in normal noise, times the samples in a cell.
  constexpr std::array<float, nsign> least_variance{2, 8.0F / 3, 1};
  constexpr std::size_t fewest_neighbours = 8;
  for (Index channel = group.begin; channel < group.end; ++channel)
    masked_[channel] = static_cast<char>(settings_.mask[channel] || channels[channel].count == 0);
  for (std::size_t sign = 0; sign < nsign; ++sign) {
    const auto counts = [&](Index channel) {
      return !settings_.mask[channel] && channels[channel].count > 0 &&
             !std::isnan(channels[channel].signs[sign]);
    };
    std::array<float, 2 * group_nchan> values{};
    std::size_t count = 0;
    for (Index channel = group.begin; channel < group.end; ++channel) {
      if (counts(channel)) values[count++] = channels[channel].signs[sign];
    }
    if (count < fewest_neighbours) continue;
    const Spread<float> spread = spread_of(std::span(values).first(count));
    for (Index channel = group.begin; channel < group.end; ++channel) {
      if (!counts(channel)) continue;
      const float sigma =
          std::max(spread.sigma, std::sqrt(least_variance[sign] / channels[channel].count));
      if (std::abs(channels[channel].signs[sign] - spread.median) > settings_.mask_sigma * sigma)
        masked_[channel] = 1;
    }
  }
}

// The baseline runs straight from the middle of one cell to the middle of the next.
void Cleaner::correct_part(Index part, Index nspectrum, const std::vector<Channel>& neighbour) {
  const Cell& cell = cells_[ncleaned_ - first_cell_];
  const auto length = static_cast<float>(settings_.cell_nspectrum);
  const float from_middle = static_cast<float>(part * gpu::part_nspectrum) + 0.5F - length / 2;
  const float rate = (from_middle < 0 ? -1 : 1) / length;
  for (Index channel = 0; channel < nchan_; ++channel) {
    const Channel& own = cell.typical[channel];
    const float* moments = &cell.moments[part * gpu::nmoment * nchan_ + channel];
    float* out = &corrections_[part * gpu::ncorrection * nchan_ + channel];
    const float slope =
        neighbour[channel].count > 0 ? (neighbour[channel].mean - own.mean) * rate : 0;
    // The last few spectra of a stream are too few to call a channel dead.
    const bool is_alive =
        (nspectrum < 8 || valid_in_part(moments, nchan_) > 0) && !is_lone_outburst(part, channel);
    out[gpu::baseline * nchan_] = own.mean + slope * from_middle;
    out[gpu::slope * nchan_] = slope;
    out[gpu::gain * nchan_] =
        is_alive && masked_[channel] == 0 && own.variance > 0 ? 1 / std::sqrt(own.variance) : 0;
    out[gpu::skips_zeros * nchan_] = moments[gpu::zeros_are_lost * nchan_];
  }
}

// What the cell's own gaps do not cover is known only as a share of each part.
void Cleaner::report_losses(Index part, Index nspectrum) {
  const Cell& cell = cells_[ncleaned_ - first_cell_];
  const Index first = part * gpu::part_nspectrum;
  const float* counts = &cell.moments[(part * gpu::nmoment + gpu::count) * nchan_];
  const float* gains = &corrections_[(part * gpu::ncorrection + gpu::gain) * nchan_];
  Scratch scratch;
  auto* lost = scratch.values<Index>(nchan_);
  for (Index channel = 0; channel < nchan_; ++channel)
    lost[channel] = nspectrum - (gains[channel] > 0 ? static_cast<Index>(counts[channel]) : 0);
  for (const Gap& gap : cell.gaps) {
    const Index common =
        std::min(gap.box.end(0), first + nspectrum) - std::max(gap.box.begin[0], first);
    for (Index channel = gap.box.begin[1]; common > 0 && channel < gap.box.end(1); ++channel) {
      if (gains[channel] > 0 || common == nspectrum) lost[channel] -= common;
    }
  }
  const std::size_t nearlier = invalid_.size();
  std::size_t earlier = cell.gaps.size();
  for (Index begin = 0, end = 0; begin < nchan_; begin = end) {
    while (end < nchan_ && lost[end] == lost[begin]) ++end;
    if (lost[begin] <= 0) continue;
    const Gap gap{{{first, begin}, {nspectrum, end - begin}},
                  static_cast<double>(lost[begin]) / static_cast<double>(nspectrum)};
    // A channel that is masked from the start of the cell stays one gap.
    while (earlier < nearlier && invalid_[earlier].box.begin[0] == 0 &&
           invalid_[earlier].box.begin[1] < begin)
      ++earlier;
    if (earlier < nearlier && invalid_[earlier] == Gap{gap.box.with(0, 0, first), gap.missing}) {
      invalid_[earlier].box.extent[0] += nspectrum;
    } else {
      invalid_.push_back(gap);
    }
  }
}

std::span<const Gap> Cleaner::clean(const ArrayView& spectra, const ArrayView& out,
                                    WorkerPool& pool) {
  const std::vector<Channel>& before = settled(ncleaned_ - 1, pool).typical;
  const std::vector<Channel>& own = settled(ncleaned_, pool).typical;
  const std::vector<Channel>& after = settled(ncleaned_ + 1, pool).typical;
  for_each_group(nchan_, pool, [&](Range group) { mask_outliers(own, group); });

  const Index nspectrum = spectra.shape()[0];
  const Index npart = divide_up(nspectrum, gpu::part_nspectrum);
  const auto length_of = [&](Index part) {
    return std::min<Index>(gpu::part_nspectrum, nspectrum - part * gpu::part_nspectrum);
  };
  corrections_.resize(npart * gpu::ncorrection * nchan_);
  pool.run(npart, [&](Index part) {
    correct_part(part, length_of(part),
                 part * cell_grain < settings_.cell_nspectrum ? before : after);
  });
  invalid_ = cells_[ncleaned_ - first_cell_].gaps;
  normalise(spectra, invalid_, corrections_, settings_.zero_dm, out, pool);
  for (Gap& gap : invalid_) gap.missing = 1;
  for (Index part = 0; part < npart; ++part) report_losses(part, length_of(part));

  if (++ncleaned_ - first_cell_ > radius) {
    spare_ = std::move(cells_.front());
    cells_.pop_front();
    ++first_cell_;
  }
  return invalid_;
}

}  // namespace bifrost::detail
