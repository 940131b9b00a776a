#include <bifrost/core/ops/spectrum/spectrum_kernel.hpp>
#include <bit>
#include <complex>
#include <numbers>
#include <numeric>

namespace bifrost::detail {
namespace {

constexpr Index shortest = 8;
constexpr Index longest = Index{1} << 28;
constexpr Index shortest_spread = 128;
// Weaving needs more memory, which pays only while that stays in the cache.
constexpr Index longest_woven = 4096;

/// exp(-2 pi i k / n), as the product of entries from two short tables.
class Roots {
 public:
  explicit Roots(Index n)
      : low_nbit_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n))) / 2) {
    const double turn = -2 * std::numbers::pi / static_cast<double>(n);
    for (Index k = 0; k < Index{1} << low_nbit_; ++k) {
      low_.push_back(std::polar(1.0, turn * static_cast<double>(k)));
      high_.push_back(std::polar(1.0, turn * static_cast<double>(k << low_nbit_)));
    }
  }

  void store(Index k, float& re, float& im) const {
    const std::complex<double> a = low_[k & ((Index{1} << low_nbit_) - 1)];
    const std::complex<double> b = high_[k >> low_nbit_];
    re = static_cast<float>(a.real() * b.real() - a.imag() * b.imag());
    im = static_cast<float>(a.real() * b.imag() + a.imag() * b.real());
  }

 private:
  int low_nbit_;
  std::vector<std::complex<double>> low_;
  std::vector<std::complex<double>> high_;
};

}  // namespace

bool SpectrumTables::supports(Index length) {
  return length >= shortest && length <= longest &&
         std::has_single_bit(static_cast<std::uint64_t>(length)) && spectrum_lanes() > 0;
}

bool SpectrumTables::can_weave(Index length, Products products) {
  return spectrum_lanes() == 8 && products != Products::cross && length >= shortest_spread &&
         length <= longest_woven && std::countr_zero(static_cast<std::uint64_t>(length)) % 2 == 0;
}

SpectrumTables::SpectrumTables(Index length, bool shift, bool weaves)
    : length(length),
      lanes(spectrum_lanes()),
      side_by_side(length < shortest_spread),
      woven(weaves),
      lane_length(side_by_side ? length : length / (woven ? 4 : lanes)),
      first_radix(std::countr_zero(static_cast<std::uint64_t>(lane_length)) % 2 == 1 ? 8 : 4),
      place(length) {
  const Roots roots(length);

  // Block b holds the bins whose number, modulo the count of blocks, is residues[b]. When they are
  // woven, four blocks in a row lie across the lanes.
  const Index across = woven ? 4 : 1;
  std::vector<std::int32_t> residues(first_radix);
  std::iota(residues.begin(), residues.end(), 0);
  while (std::ssize(residues) < lane_length * across) {
    const Index nblock = std::ssize(residues);
    std::vector<float>& factors = block_twiddles.emplace_back(6 * nblock);
    std::vector<std::int32_t> quarters(4 * nblock);
    for (Index block = 0; block < nblock; ++block) {
      const Index lane = block % across;
      const Index first = block - lane;
      for (Index k = 0; k < 4; ++k) {
        quarters[4 * first + k * across + lane] =
            static_cast<std::int32_t>(residues[block] + k * nblock);
        if (k == 0) continue;
        float* factor = &factors[6 * first + 2 * (k - 1) * across + lane];
        roots.store(k * residues[block] * (length / (4 * nblock)), factor[0], factor[across]);
      }
    }
    residues = std::move(quarters);
  }

  const auto locate = [&](Index bin, Index where) {
    place[shift ? bin ^ (length / 2) : bin] = static_cast<std::int32_t>(where);
  };
  if (side_by_side || woven) {
    for (Index position = 0; position < length; ++position) {
      locate(residues[position], position / across * lanes + position % across);
    }
    return;
  }
  lane_twiddles = Array("f32", {lane_length / lanes, lanes - 1, 2, lanes});
  float* factors = lane_twiddles.values<float>().data();
  for (Index first = 0; first < lane_length; first += lanes) {
    for (Index row = 0; row < lanes; ++row) {
      for (Index lane = 0; lane < lanes; ++lane) {
        const Index residue = residues[first + lane];
        locate(residue + row * lane_length, (first + row) * lanes + lane);
        if (row > 0) roots.store(row * residue, factors[lane], factors[lanes + lane]);
      }
      if (row > 0) factors += Index{2} * lanes;
    }
  }
}

}  // namespace bifrost::detail
