#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/ops/grid/imager.cuh>

// Each adds only to those rows of the grid.
namespace bifrost::detail {

void add_patches(const gpu::RomeinArguments& job, int component_nbit, Index plane, Range rows);
void spread_baselines(const gpu::ImagerArguments& job, Range rows);

}  // namespace bifrost::detail
