#pragma once

#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// Output axis `i` is input axis `order[i]`.
std::unique_ptr<Stage> transpose_stage(const Shape& order);

}  // namespace bifrost::detail
