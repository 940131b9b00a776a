#pragma once

#include <bifrost/core/ops/plan/stage.hpp>

namespace bifrost::detail {

/// Splits `axis` in two, of which the second has length `inner`.
std::unique_ptr<Stage> split_stage(int axis, Index inner);
/// Joins `axis` and the next, which has length `inner`.
std::unique_ptr<Stage> merge_stage(int axis, Index inner);

/// The stages that make data described by `from` look as its bytes would through `to`.
Stages reshape_stages(const Header& from, const Header& to);

}  // namespace bifrost::detail
