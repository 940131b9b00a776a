#pragma once

#include <bifrost/core/ops/plan/chain.hpp>

namespace bifrost::detail {

/// Replaces the first run of FFT, detection and (if one follows) sum by one stage, even with
/// rearrangements between them. Returns whether it found one; the stages must then be attached
/// again.
bool rewrite_spectrum(Stages& stages, std::vector<Chain::Takeover>& takeovers);

/// The same for a detection and a fold on a GPU, where what lies between them would not be cached.
bool rewrite_power(Stages& stages, std::vector<Chain::Takeover>& takeovers);

}  // namespace bifrost::detail
