#pragma once

#include <bifrost/core/array/array.hpp>

struct DLManagedTensor;

namespace bifrost::detail {

DLManagedTensor* to_dlpack(const Array& array);
/// It owns the tensor only if it returns.
Array from_dlpack(DLManagedTensor& tensor);

}  // namespace bifrost::detail
