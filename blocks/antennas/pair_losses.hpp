#pragma once

#include <bifrost/core/array/gap.hpp>

namespace bifrost::detail {

/// From the gaps in `nsample` frames of [time, freq, station, pol] to those in their matrix,
/// [time, freq, station, pol, station, pol], at time 0. A product is lost when either input is. The
/// results do not overlap.
std::vector<Gap> pair_losses(std::span<const Gap> gaps, const Shape& inputs, Index nsample);

}  // namespace bifrost::detail
