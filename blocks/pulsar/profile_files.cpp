#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/plot/canvas.hpp>
#include <bifrost/blocks/pulsar/profile_files.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace detail {
namespace {

constexpr std::array profile_extensions{".png", ".json", ".csv"};

Profile coarsened(const Profile& profile, Index nbin) {
  Profile result(nbin);
  for (Index bin = 0; bin < profile.size(); ++bin) {
    result.sums[bin * nbin / profile.size()] += profile.sums[bin];
    result.counts[bin * nbin / profile.size()] += profile.counts[bin];
  }
  return result;
}

std::string draw_profile(const FoldReport& report) {
  const FoldResult& result = report.result;
  const int width = report.band ? 430 : 640;
  const PlotAxis phases{"Phase (turns)", 0, 1};
  Canvas canvas(report.band ? 1060 : 780, 660);
  canvas.heading(fmt::format("{}S/N {:.1f} at a period of {:.9g} s, DM {:g}",
                             report.source.empty() ? "" : report.source + ": ", result.snr,
                             result.period_s, result.dm),
                 fmt::format("{:.4g} s from {} UTC, in {} bins{}", result.duration_s,
                             format_utc(result.start).substr(0, 23), result.profile.size(),
                             result.refined ? "; the period is refined" : ""));
  // Less its mean, because a float might not hold both that and the pulse.
  const std::vector<float> profile = report.stack.total.means();
  canvas.steps({Canvas::left, 72, width, 176, {"", 0, 1}, range_of(profile, "Power less the mean")},
               profile);

  std::vector<float> stretches;
  for (const Profile& stretch : report.stack.stretches)
    std::ranges::copy(coarsened(stretch, report.subband_nbin).means(),
                      std::back_inserter(stretches));
  canvas.image({Canvas::left, 262, width, 336, phases, {"Time (s)", 0, report.drawn_s}}, stretches,
               report.subband_nbin, shades_for(stretches, ""), {.rows_rise = true});
  if (const std::optional<SkyBand>& band = report.band) {
    const std::vector<float> subbands = report.stack.subbands.means();
    const double half = std::abs(band->step_mhz) / 2;
    canvas.image({Canvas::left + width + 86,
                  72,
                  width,
                  526,
                  phases,
                  {"Frequency (MHz)", band->lowest_mhz() - half, band->highest_mhz() + half}},
                 subbands, report.subband_nbin, shades_for(subbands, ""),
                 {.rows_rise = band->step_mhz > 0});
  }
  return canvas.png();
}

std::string profile_table(const FoldReport& report) {
  const std::vector<double>& profile = report.result.profile;
  std::string text = "phase,power,nsample\n";
  for (std::size_t bin = 0; bin < profile.size(); ++bin) {
    text += fmt::format("{},{},{:.0f}\n",
                        (static_cast<double>(bin) + 0.5) / static_cast<double>(profile.size()),
                        profile[bin], report.stack.total.counts[bin]);
  }
  return text;
}

}  // namespace

std::vector<std::filesystem::path> profile_files(const std::vector<std::string>& outputs,
                                                 Index sequence) {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path output : outputs) {
    if (std::ranges::count(profile_extensions, lower_case(output.extension().string())) > 0) {
      files.push_back(output);
      continue;
    }
    std::error_code error;
    create_directories(output, error);
    if (error) fail("{}: cannot make the folder: {}", output.string(), error.message());
    for (const char* extension : profile_extensions)
      files.push_back((output / "profile").concat(extension));
  }
  for (std::filesystem::path& file : files) {
    if (sequence > 0)
      file.replace_extension(fmt::format("{}{}", sequence, file.extension().string()));
  }
  return files;
}

void write_profile(OutputFile& file, const FoldReport& report) {
  const std::string extension = lower_case(file.path().extension().string());
  file.write(extension == ".png"   ? draw_profile(report)
             : extension == ".csv" ? profile_table(report)
                                   : Value(report.result.to_map()).to_json(2) + '\n');
  file.commit();
}

}  // namespace detail

Value::Map FoldResult::to_map() const {
  return {{"period_s", period_s},
          {"refined", refined},
          {"dm", dm},
          {"snr", snr},
          {"width_s", width_s},
          {"peak_phase", peak_phase},
          {"start_utc", format_utc(start)},
          {"start_phase", start_phase},
          {"ref_freq_mhz", ref_freq_mhz},
          {"duration_s", duration_s},
          {"profile", Value::List(profile.begin(), profile.end())}};
}

}  // namespace bifrost
