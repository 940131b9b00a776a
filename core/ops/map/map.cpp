#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/map/operands.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost {
using detail::fail;

void detail::run_map(std::string_view code, const MapValues& data, const MapOptions& options,
                     const TypeNames& types, std::string_view extra_code_name) {
  const WorkSite site(data);
  const Shape shape =
      options.shape ? *options.shape
                    : broadcast_of(data, "; if the code indexes them, give a shape to run over");
  // It refuses lengths that are negative, or whose product overflows.
  nbyte_of(DType(), shape);
  const bool on_gpu = site.on_gpu();
  const cuda::OnGpu owner(site.gpu());

  MapSpec spec{code,  options.extra_code, options.axis_names, shape.rank(), {}, on_gpu,
               types, extra_code_name};
  spec.variables.reserve(data.size());
  for (const auto& [name, value] : data) spec.variables.push_back(variable_for(name, value));
  const auto kernel = MapKernel::get(spec, options.func_name);

  MapCall call{.box = Box::whole(shape)};
  call.bindings.reserve(data.size());
  Binder binder(call, on_gpu);
  for (const auto& [name, value] : data) {
    if (value.array())
      check_broadcast(name, kernel->text().usage.at(name), shape_in_map(value), shape);
    binder.bind(value);
  }
  binder.run(*kernel, spec.variables, on_gpu ? nullptr : &WorkerPool::shared());
  site.settle();
}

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
                     [&] { detail::run_map(code, data, options, {}, "extra_code"); });
}

}  // namespace bifrost
