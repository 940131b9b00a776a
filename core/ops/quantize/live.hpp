#pragma once

#include <bifrost/core/ops/quantize/quantize.hpp>

namespace bifrost::detail {

/// `extend` for options that outlive the plan, and whose scale may change between its steps.
void extend_live(Plan& plan, const QuantizeOptions& options);
void check_quantize_scale(double scale);

}  // namespace bifrost::detail
