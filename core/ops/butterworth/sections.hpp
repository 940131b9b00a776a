#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/ops/butterworth/sections.cuh>
#include <vector>

namespace bifrost::detail {

using Sections = std::vector<gpu::Section>;

/// `corners` are shares of the sample rate, between 0 and 1/2: one for "lowpass" and "highpass",
/// and two for "bandpass" and "bandstop".
Sections design_butterworth(std::string_view type, int order, const std::vector<double>& corners);

/// Filters along an axis in double precision, on the calling thread or its GPU. `how` has the
/// padding and the state.
void filter_lines(const ArrayView& in, const ArrayView& out, int axis, const Sections& sections,
                  gpu::SectionArguments how);

void filter_lines_on_cpu(const gpu::SectionArguments& arguments);

}  // namespace bifrost::detail
