#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/map/operands.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost::detail {
namespace {

using Named = MapValues::value_type;

// The rule is the same with no GPU, so that what works on a laptop works on a server.
const Named* deciding_array(const MapValues& data) {
  const Named* chosen = nullptr;
  for (const Named& each : data) {
    if (!each.second.array()) continue;
    const ArrayView& array = *each.second.array();
    if (chosen == nullptr || chosen->second.array()->space() == Space::cuda_managed) {
      chosen = &each;
    } else if (const ArrayView& first = *chosen->second.array();
               array.space() != Space::cuda_managed) {
      if (reaches_gpu(first.space()) != reaches_gpu(array.space())) {
        fail("'{}' is in {} memory and '{}' is in {}: copy one to the other's space", chosen->first,
             to_string(first.space()), each.first, to_string(array.space()));
      }
      if (gpu_for(first) != gpu_for(array) && first.size() * array.size() != 0) {
        fail("'{}' is on GPU {} and '{}' is on GPU {}: copy one to the other's", chosen->first,
             gpu_for(first), each.first, gpu_for(array));
      }
    }
  }
  if (chosen == nullptr) fail("there is no array among the data");
  return chosen;
}

}  // namespace

WorkSite::WorkSite(const MapValues& data) {
  const ArrayView& deciding = *deciding_array(data)->second.array();
  space_ = reaches_gpu(deciding.space()) ? deciding.space() : Space::system;
  gpu_ = gpu_for(deciding);
  for (const auto& [name, value] : data)
    has_managed_ = has_managed_ || (value.array() && value.array()->space() == Space::cuda_managed);
}

void WorkSite::settle() const {
  if (has_managed_ && on_gpu()) synchronize();
}

Shape broadcast_of(const MapValues& data, std::string_view advice) {
  Shape shape;
  for (const auto& [name, value] : data) {
    const Shape own = shape_in_map(value);
    const Shape before = shape;
    while (shape.rank() < own.rank()) shape.insert(0, 1);
    for (int i = 1; i <= own.rank(); ++i) {
      Index& length = shape[shape.rank() - i];
      const Index wanted = own[own.rank() - i];
      if (length != 1 && wanted != 1 && length != wanted) {
        fail(
            "'{}' has the shape {}, which does not broadcast with the {} of the arrays before it{}",
            name, own.to_string(), before.to_string(), advice);
      }
      if (length == 1) length = wanted;
    }
  }
  return shape;
}

bool is_same_view(const ArrayView& a, const ArrayView& b) {
  return a.data() == b.data() && a.bit_offset() == b.bit_offset() && a.dtype() == b.dtype() &&
         a.shape() == b.shape() && a.strides() == b.strides();
}

}  // namespace bifrost::detail
