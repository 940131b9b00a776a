#include <bifrost/blocks/simulate/noise.hpp>
#include <cmath>
#include <numbers>
#include <vector>

namespace bifrost::detail {
namespace {

constexpr std::uint64_t golden_step = 0x9E3779B97F4A7C15;
constexpr int nlevel = 1 << 16;

// The output function of SplitMix64.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// Equally likely values, each found by Newton's method from the one before.
const float* normal_quantiles() {
  static const std::vector<float> table = [] {
    std::vector<float> values(nlevel);
    double x = 0;
    for (int i = nlevel / 2; i < nlevel; ++i) {
      const double tail = (nlevel - i - 0.5) / nlevel;
      for (double change = 1; std::abs(change) > 1e-7; x += change) {
        const double density =
            std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
        change = (std::erfc(x / std::numbers::sqrt2) / 2 - tail) / density;
      }
      values[i] = static_cast<float>(x);
      values[nlevel - 1 - i] = -values[i];
    }
    return values;
  }();
  return table.data();
}

}  // namespace

NoiseStream::NoiseStream(std::initializer_list<Index> name) {
  for (const Index part : name)
    key_ = scramble(key_ + golden_step + static_cast<std::uint64_t>(part));
}

void NoiseStream::fill(Index first, Index count, float scale, float* out) const {
  const float* quantiles = normal_quantiles();
  for (Index i = first; i < first + count;) {
    std::uint64_t bits =
        scramble(key_ + static_cast<std::uint64_t>(i >> 2) * golden_step) >> (16 * (i & 3));
    for (const Index end = std::min((i | 3) + 1, first + count); i < end; ++i, bits >>= 16) {
      *out++ = scale * quantiles[bits % nlevel];
    }
  }
}

}  // namespace bifrost::detail
