#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost {
namespace {

using detail::fail;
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
      if (detail::gpu_for(first) != detail::gpu_for(array) && first.size() * array.size() != 0) {
        fail("'{}' is on GPU {} and '{}' is on GPU {}: copy one to the other's", chosen->first,
             detail::gpu_for(first), each.first, detail::gpu_for(array));
      }
    }
  }
  if (chosen == nullptr) fail("there is no array among the data");
  return chosen;
}

Shape broadcast_of(const MapValues& data) {
  Shape shape;
  for (const auto& [name, value] : data) {
    const Shape own = detail::shape_in_map(value);
    const Shape before = shape;
    while (shape.rank() < own.rank()) shape.insert(0, 1);
    for (int i = 1; i <= own.rank(); ++i) {
      Index& length = shape[shape.rank() - i];
      const Index wanted = own[own.rank() - i];
      if (length != 1 && wanted != 1 && length != wanted) {
        fail(
            "'{}' has the shape {}, which does not broadcast with the {} of the arrays before it; "
            "if the code indexes them, give a shape to run over",
            name, own.to_string(), before.to_string());
      }
      if (length == 1) length = wanted;
    }
  }
  return shape;
}

void run_map(std::string_view code, const MapValues& data, const MapOptions& options) {
  const ArrayView& deciding = *deciding_array(data)->second.array();
  const Shape shape = options.shape ? *options.shape : broadcast_of(data);
  // It refuses lengths that are negative, or whose product overflows.
  nbyte_of(DType(), shape);
  const bool on_gpu = reaches_gpu(deciding.space()) && detail::needs_driver(deciding.space());
  const detail::cuda::OnGpu owner(detail::gpu_for(deciding));

  detail::MapSpec spec{code, options.extra_code, options.axis_names, shape.rank(), {}, on_gpu};
  spec.variables.reserve(data.size());
  for (const auto& [name, value] : data)
    spec.variables.push_back(detail::variable_for(name, value));
  const auto kernel = detail::MapKernel::get(spec, options.func_name);

  detail::MapCall call{.box = Box::whole(shape)};
  call.bindings.reserve(data.size());
  detail::Binder binder(call, on_gpu);
  bool has_managed = false;
  for (const auto& [name, value] : data) {
    if (value.array()) {
      detail::check_broadcast(name, kernel->text().usage.at(name), detail::shape_in_map(value),
                              shape);
      has_managed = has_managed || value.array()->space() == Space::cuda_managed;
    }
    binder.bind(value);
  }
  binder.run(*kernel, spec.variables, on_gpu ? nullptr : &WorkerPool::shared());
  if (on_gpu && has_managed) synchronize();
}

}  // namespace

MapValue MapValue::vectors(MapValue array) {
  constexpr Index longest = 256;
  if (!array.array_ || array.array_->rank() == 0) fail("vectors need an array with a last axis");
  const Shape& shape = array.array_->shape();
  const Shape& strides = array.array_->strides();
  const int last = shape.rank() - 1;
  if (shape[last] < 1 || shape[last] > longest) {
    fail("a vector has 1 to {} entries, but the array's shape is {}", longest, shape.to_string());
  }
  for (int axis = 0; axis <= last; ++axis) {
    if (shape[axis] > 1 && (axis == last ? strides[axis] != 1 : strides[axis] % shape[last] != 0)) {
      fail("vectors must be contiguous and whole vectors apart, but the strides are {}",
           strides.to_string());
    }
  }
  array.holds_vectors_ = true;
  return array;
}

void map(std::string_view code, const MapValues& data, const MapOptions& options) {
  detail::concerning(options.func_name.empty() ? std::string_view("map") : options.func_name,
                     [&] { run_map(code, data, options); });
}

}  // namespace bifrost
