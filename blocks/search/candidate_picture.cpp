#include <bifrost/blocks/plot/canvas.hpp>
#include <bifrost/blocks/search/candidate_picture.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <limits>
#include <numeric>

namespace bifrost::detail::search {
namespace {

// Some bins around the pulse, in groups about half as wide as it is.
struct Binning {
  Index nbin;
  Index group;
  Index first;
  Index ngroup;

  std::vector<float> of(const std::vector<float>& rows) const {
    std::vector<float> result;
    for (auto row = rows.begin(); row != rows.end(); row += nbin) {
      for (Index i = 0; i < ngroup; ++i) {
        const float sum =
            std::accumulate(row + first + i * group, row + first + (i + 1) * group, 0.0F);
        // Cleaning leaves exact zeros only where samples are invalid.
        result.push_back(sum == 0 ? std::numeric_limits<float>::quiet_NaN()
                                  : sum / std::sqrt(static_cast<float>(group)));
      }
    }
    return result;
  }
};

Binning binning_of(const Portrait& portrait, double width) {
  constexpr Index most_groups_each_side = 40;
  const Index nbin = std::ssize(portrait.profile);
  const Index length = std::llround(width / portrait.bin);
  const Index group = length <= 2 ? length : (length + 1) / 2;
  const Index begin = std::llround((-portrait.start - width / 2) / portrait.bin);
  const Index nbefore = std::min(most_groups_each_side, begin / group);
  const Index nafter = std::min(most_groups_each_side + 1, (nbin - begin) / group);
  return {nbin, group, begin - nbefore * group, nbefore + nafter};
}

}  // namespace

std::string draw_png(const CandidatePicture& picture) {
  const Candidate& candidate = picture.candidate;
  const Portrait& portrait = picture.pulse->portrait;
  const SkyBand& band = picture.band;
  const Binning binning = binning_of(portrait, candidate.width_s / picture.step_s);
  const auto milliseconds = [&](Index bin) {
    return 1e3 * picture.step_s * (portrait.start + portrait.bin * static_cast<double>(bin));
  };
  const PlotAxis times{
      band.nchan > 1 ? "Time from the pulse, dedispersed (ms)" : "Time from the pulse (ms)",
      milliseconds(binning.first), milliseconds(binning.first + binning.ngroup * binning.group)};
  const std::vector<float> profile = binning.of(portrait.profile);

  Canvas canvas(1060, band.nchan > 1 ? 620 : 420);
  canvas.heading(
      fmt::format("S/N {:.1f} at DM {:.2f}, {:.3g} ms wide", candidate.snr, candidate.dm,
                  1e3 * candidate.width_s),
      fmt::format(
          "{}{} UTC, {:.4f} s from the start{}",
          picture.source.empty() ? "" : picture.source + ", ",
          format_utc(candidate.time).substr(0, 26), candidate.time_s,
          candidate.ref_freq_mhz > 0 ? fmt::format(", at {:g} MHz", candidate.ref_freq_mhz) : ""));
  if (band.nchan == 1) {
    canvas.steps({Canvas::left, 72, 940, 286, times, range_of(profile, "S/N of a bin")}, profile);
    return canvas.png();
  }
  canvas.steps({Canvas::left,
                72,
                560,
                136,
                {"", times.first, times.last},
                range_of(profile, "S/N of a bin")},
               profile);
  const std::vector<float> waterfall = binning.of(portrait.waterfall);
  canvas.image({Canvas::left,
                222,
                560,
                336,
                times,
                {"Frequency (MHz)", band.lowest_mhz() - std::abs(band.step_mhz) / 2,
                 band.highest_mhz() + std::abs(band.step_mhz) / 2}},
               waterfall, binning.ngroup, shades_for(waterfall, ""),
               {.rows_rise = band.step_mhz > 0});

  std::vector<Canvas::Point> curve;
  curve.reserve(portrait.sweeps.size());
  for (std::size_t i = 0; i < portrait.sweeps.size(); ++i)
    curve.push_back({picture.first_dm + portrait.sweeps[i] * picture.dm_step, portrait.snrs[i]});
  const Panel trials{736,
                     72,
                     300,
                     486,
                     {"DM (pc/cm³)", curve.front().x, curve.back().x},
                     {"S/N", 0, 1.08 * *std::ranges::max_element(portrait.snrs)}};
  canvas.mark(trials, candidate.dm);
  canvas.curve(trials, curve);
  return canvas.png();
}

}  // namespace bifrost::detail::search
