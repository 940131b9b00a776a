#pragma once

#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/pulsar/profile_analysis.hpp>
#include <bifrost/blocks/pulsar/pulsar.hpp>

namespace bifrost::detail {

struct FoldReport {
  const FoldResult& result;
  const AlignedStack& stack;
  std::string source;
  /// Only if there are several channels, and they have frequencies.
  std::optional<SkyBand> band;
  Index subband_nbin = 0;
  /// How long the stretches would last if the last were whole.
  double drawn_s = 0;
};

/// The files that those outputs stand for, for a sequence that is counted from 0. It makes their
/// folders.
std::vector<std::filesystem::path> profile_files(const std::vector<std::string>& outputs,
                                                 Index sequence);

/// The extension chooses the format.
void write_profile(OutputFile& file, const FoldReport& report);

}  // namespace bifrost::detail
