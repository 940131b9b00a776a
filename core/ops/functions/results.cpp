#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/ops/functions/results.hpp>

namespace bifrost {

std::vector<Array> Results::allocate() const {
  const detail::cuda::OnGpu owner(gpu);
  std::vector<Array> arrays;
  arrays.reserve(dtypes.size());
  for (const DType dtype : dtypes) arrays.emplace_back(dtype, shape, space);
  return arrays;
}

}  // namespace bifrost
