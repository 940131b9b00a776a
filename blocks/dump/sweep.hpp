#pragma once

#include <bifrost/core/header/header.hpp>

namespace bifrost::detail::dump {

/// When a dispersed pulse enters and leaves the band, in seconds after it is at the reference
/// frequency. Throws if the header gives no band.
std::pair<double, double> sweep_of(const Header& header, double dm,
                                   std::optional<double> ref_freq_mhz);

}  // namespace bifrost::detail::dump
