#pragma once

#include <bifrost/tools/command/input.hpp>

namespace bifrost::command {

struct Spectrum {
  Index nfft = 1;
  Index nint = 1;
  /// "I", "IQUV" or "coherence".
  std::string pol = "I";
  /// More than 1 makes a polyphase filter bank.
  Index ntap = 1;

  Index nspectrum_in(Index nsample) const {
    return std::max<Index>(0, nsample / nfft - ntap + 1) / nint;
  }
};

/// Gives voltages the axes [time, freq, pol]. The polarisations of several stations count as more
/// polarisations, and a band that the file does not place starts at 0.
void arrange_voltages(Route& route);

/// The route from the input's recording to its power spectra, [time, pol, freq]. Throws if it does
/// not hold voltages or sound, or too few.
Route channelise(const Input& input, const Spectrum& spectrum, bool on_gpu);

/// About a thousand channels, in samples of about that length, unless `asked` says otherwise.
Spectrum choose_spectrum(const Input& input, const Resolution& asked, double sample_s);

}  // namespace bifrost::command
