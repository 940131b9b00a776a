#pragma once

#include <bifrost/core/ops/butterworth/butterworth.hpp>
#include <bifrost/core/ops/butterworth/sections.hpp>

namespace bifrost::detail {

/// Throws if the options make no filter along that axis.
Sections sections_for(const ButterworthOptions& options, const Axis& axis);

/// The part of the arguments that extends that axis. Throws if it is too short.
gpu::SectionArguments padding_for(const ButterworthOptions& options, const Axis& axis);

}  // namespace bifrost::detail
