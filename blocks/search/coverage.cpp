#include <bifrost/blocks/search/coverage.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <cmath>

namespace bifrost::detail::search {

Coverage::Coverage(const Geometry& geometry, Range sweeps, Index chunk)
    : geometry_(geometry),
      sweeps_(sweeps),
      chunk_(chunk),
      length_(sweeps.end + chunk),
      valid_(geometry.nsubband() * length_) {}

std::span<float> Coverage::shift(Index subband, Index count) {
  const std::span<float> row = std::span(valid_).subspan(subband * length_, length_);
  std::copy(row.begin() + count, row.end(), row.begin());
  return row.last(count);
}

void Coverage::add(Index count, std::span<const Gap> gaps) {
  for (Index subband = 0; subband < geometry_.nsubband(); ++subband) {
    const Range channels = geometry_.subband(subband);
    const std::span<float> valid = shift(subband, count);
    std::ranges::fill(valid, static_cast<float>(channels.size()));
    for (const Gap& gap : gaps) {
      const Index common =
          std::min(gap.box.end(1), channels.end) - std::max(gap.box.begin[1], channels.begin);
      if (common <= 0) continue;
      const auto lost = static_cast<float>(gap.missing * static_cast<double>(common));
      for (float& nchan : valid.subspan(gap.box.begin[0], gap.box.extent[0]))
        nchan = std::max(0.0F, nchan - lost);
    }
  }
}

void Coverage::add_padding(Index count) {
  for (Index subband = 0; subband < geometry_.nsubband(); ++subband)
    std::ranges::fill(shift(subband, count), 0.0F);
}

void Coverage::add_halved(const Coverage& finer) {
  for (Index subband = 0; subband < geometry_.nsubband(); ++subband) {
    const float* pair = finer.valid_.data() + (subband + 1) * finer.length_ - finer.chunk_;
    for (float& nchan : shift(subband, finer.chunk_ / 2)) {
      nchan = (pair[0] + pair[1]) / 2;
      pair += 2;
    }
  }
}

double Coverage::assess(std::vector<float>& shares) const {
  shares.assign(sweeps_.size(), 0);
  Scratch scratch;
  auto* before = scratch.values<double>(length_ + 1);
  double most = 0;
  double steady = 0;
  for (Index subband = 0; subband < geometry_.nsubband(); ++subband) {
    const std::span<const float> valid = std::span(valid_).subspan(subband * length_, length_);
    if (std::equal(valid.begin() + 1, valid.end(), valid.begin())) {
      steady += valid.front();
      continue;
    }
    most += *std::ranges::max_element(valid);
    before[0] = 0;
    for (Index i = 0; i < length_; ++i) before[i + 1] = before[i] + valid[i];
    const double lag =
        1 -
        (geometry_.subband_delays[subband].first + geometry_.subband_delays[subband].second) / 2;
    for (Index row = 0; row < sweeps_.size(); ++row) {
      const Index end =
          length_ - static_cast<Index>(lag * static_cast<double>(sweeps_.begin + row));
      shares[row] +=
          static_cast<float>((before[end] - before[end - chunk_]) / static_cast<double>(chunk_));
    }
  }
  most = std::max(1.0, most + steady);
  for (float& share : shares) share = static_cast<float>((share + steady) / most);
  return most;
}

}  // namespace bifrost::detail::search
