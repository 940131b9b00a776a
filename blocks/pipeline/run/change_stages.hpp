#pragma once

#include <bifrost/blocks/pipeline/run/changes.hpp>

namespace bifrost::detail {

/// Has the block extend the plan, between stages that apply its changes at an exact frame.
void plan_with_changes(OperationBlock& block, Changes& changes, Plan& plan);

}  // namespace bifrost::detail
