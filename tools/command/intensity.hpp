#pragma once

#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {

/// Whether the first two of several polarisation products are powers, as against Stokes I and Q.
/// Where the file does not say, it looks at the samples, and says what it took them for.
bool starts_with_two_powers(const Input& input);

/// Takes the input's route on to one band of the sky, and of several products to the total
/// intensity. Throws if there are no samples.
void keep_intensity(Input& input);

/// Takes it on from voltages to spectra.
void detect_spectra(Input& input, const Resolution& asked, double sample_s, bool on_gpu);
/// Throws if options for voltages are given, though the input has none that need them.
void refuse_resolution(const Input& input, const Resolution& asked);
/// Throws, naming the options that give them, if the input has no frequencies.
void require_band(const Input& input);

/// What an action throws of its options is wrong usage.
template <class Action>
auto as_usage(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace bifrost::command
