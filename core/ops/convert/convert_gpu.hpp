#pragma once

#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail {

void convert_on_gpu(const ArrayView& in, const ArrayView& out, const Conversion& how);

}  // namespace bifrost::detail
