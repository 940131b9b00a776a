#pragma once

#include <bifrost/tools/bench/harness.hpp>

// Each gives its rate in million complex samples a second.
namespace bifrost::bench {

/// FFTW on data that are already in cache, with the fastest of several measured plans.
Measure fftw_alone(Index nfft, Index nsample, int nthread);

/// Reading a file of 8-bit complex samples, and doing nothing with them.
Measure reading_alone(const std::filesystem::path& file, int nthread);

/// The same spectrometer in GNU Radio, with its best buffer size. Nothing if it is not installed.
std::optional<Measure> gnuradio(const std::filesystem::path& file, Index nfft, Index nint);

}  // namespace bifrost::bench
