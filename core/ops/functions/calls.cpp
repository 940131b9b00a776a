#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/jit/routine_kernel.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/functions/calls.hpp>
#include <bifrost/core/ops/map/operands.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost::detail {
namespace {

Shape without_axes(const Shape& shape, AxisSet reduced, bool keepdims) {
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!reduced[axis] || keepdims) result.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return result;
}

ArrayView with_reduced_axes(const ArrayView& out, AxisSet reduced, int rank) {
  Shape shape = out.shape();
  Shape strides = out.strides();
  for (int axis = 0; axis < rank && shape.rank() < rank; ++axis) {
    if (!reduced[axis]) continue;
    shape.insert(axis, 1);
    strides.insert(axis, 0);
  }
  return out.restrided(shape, strides);
}

// Copies and conversions want an axis.
ArrayView with_an_axis(const ArrayView& array) {
  return array.rank() > 0 ? array : array.restrided({1}, {1});
}

}  // namespace

AxisSet reduced_axes(const Over& over, int rank) {
  if (!over.axes) return (1U << rank) - 1;
  AxisSet reduced;
  for (const int given : *over.axes) {
    if (given < -rank || given >= rank) fail("there is no axis {} among {}", given, rank);
    const int axis = given < 0 ? given + rank : given;
    if (reduced[axis]) fail("axis {} is given twice", axis);
    reduced[axis] = true;
  }
  return reduced;
}

Results reduction_results(const MapValues& inputs, const Over& over, std::vector<DType> dtypes) {
  const WorkSite site(inputs);
  const Shape shape = broadcast_of(inputs);
  return {std::move(dtypes), without_axes(shape, reduced_axes(over, shape.rank()), over.keepdims),
          site.space(), site.gpu()};
}

void copy_overlapped_inputs(MapValues& values, FunctionRef<bool()> allows_same) {
  for (auto& [name, input] : values) {
    if (!input.array() || input.array()->is_writable()) continue;
    const ArrayView source = *input.array();
    const auto overwrites = [&](const MapValues::value_type& other) {
      const std::optional<ArrayView>& out = other.second.array();
      return out && out->is_writable() && may_overlap(*out, source) &&
             (!is_same_view(*out, source) || !allows_same());
    };
    if (std::ranges::none_of(values, overwrites)) continue;
    const cuda::OnGpu owner(gpu_for(source));
    const Array kept(with_an_axis(source));
    input = kept.showing(kept.reinterpreted(source.dtype(), source.shape()).read_only());
  }
}

TypeNames types_in_code(TypeNames placeholders) {
  for (auto& [letter, dtype] : placeholders) dtype = type_in_map(dtype);
  return placeholders;
}

void run_routine(const Routine& routine, const MapValues& values, const Shape& shape,
                 AxisSet reduced) {
  const WorkSite site(values);
  const cuda::OnGpu owner(site.gpu());
  RoutineCall call{shape, reduced, site.on_gpu()};
  Scratch scratch(call.on_gpu ? Space::cuda : Space::system);
  std::vector<std::pair<ArrayView, ArrayView>> to_narrow;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& [name, value] = values[i];
    const DType dtype = call.variables.emplace_back(variable_for(name, value)).dtype;
    MapBinding& binding = call.bindings.emplace_back();
    binding.scalar = value.scalar_bytes();
    if (!value.array()) continue;
    ArrayView array =
        call.on_gpu ? for_kernels(*value.array()) : value.array()->relabelled(Space::system);
    if (dtype != array.dtype()) {
      const ArrayView wide = scratch.array(dtype, array.shape());
      if (routine.parameters[i].is_output) {
        to_narrow.emplace_back(wide, array);
      } else if (array.size() > 0) {
        convert(with_an_axis(array), with_an_axis(wide));
      }
      array = wide;
    }
    binding.array = array.broadcast(shape);
  }
  run_kernel(routine, call, WorkerPool::shared());
  for (const auto& [wide, stored] : to_narrow) {
    if (wide.size() > 0) convert(with_an_axis(wide), with_an_axis(stored));
  }
  site.settle();
}

void run_reduction(const Routine& routine, MapValues inputs, const std::vector<ArrayView>& outputs,
                   const Over& over) {
  const Shape shape = broadcast_of(inputs);
  const AxisSet reduced = reduced_axes(over, shape.rank());
  const Shape wanted = without_axes(shape, reduced, over.keepdims);
  MapValues values = std::move(inputs);
  for (const ArrayView& out : outputs) {
    const std::string& name = routine.parameters[values.size()].name;
    if (out.shape() != wanted)
      fail("'{}' has the shape {}, not {}", name, out.shape().to_string(), wanted.to_string());
    if (!out.is_writable()) fail("'{}' is read-only", name);
    values.emplace_back(name, with_reduced_axes(out, reduced, shape.rank()));
  }
  copy_overlapped_inputs(values, [] { return false; });
  run_routine(routine, values, shape, reduced);
}

}  // namespace bifrost::detail
