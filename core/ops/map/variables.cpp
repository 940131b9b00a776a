#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/map/operands.hpp>
#include <bifrost/core/ops/map/variables.hpp>

namespace bifrost::detail {
namespace {

// One element for each vector. The strides then count vectors.
ArrayView as_vectors(const ArrayView& array) {
  const int last = array.rank() - 1;
  const Index length = array.shape()[last];
  Shape shape = array.shape();
  Shape strides = array.strides();
  shape.erase(last);
  strides.erase(last);
  for (Index& stride : strides) stride /= length;
  return array.restrided(shape, strides);
}

}  // namespace

DType type_in_map(DType stored) {
  if (stored.is_floating()) return stored.as_floating();
  const bool is_ci4 = stored.element_nbit() == 8 && !stored.is_unsigned();
  return stored.component_nbit() >= 8 || is_ci4 ? stored : stored.with_nbit(8);
}

Shape shape_in_map(const MapValue& value) {
  Shape shape = value.array() ? value.array()->shape() : Shape();
  if (value.holds_vectors()) shape.erase(shape.rank() - 1);
  return shape;
}

MapVariable variable_for(const std::string& name, const MapValue& value) {
  if (!value.array()) return {name, value.dtype()};
  const ArrayView& array = *value.array();
  if (array.data() == nullptr && array.size() > 0)
    fail("'{}' has no memory: give it a type and a shape", name);
  return {.name = name,
          .dtype = type_in_map(array.dtype()),
          .is_array = true,
          .rank = shape_in_map(value).rank(),
          .vector_length =
              value.holds_vectors() ? static_cast<int>(array.shape()[array.rank() - 1]) : 0,
          .writable = array.is_writable()};
}

void check_broadcast(const std::string& name, const Usage& usage, const Shape& own,
                     const Shape& shape) {
  if (!usage.as_element) return;
  for (int i = 1; i <= own.rank(); ++i) {
    const Index length = own[own.rank() - i];
    if (length != 1 && (i > shape.rank() || length != shape[shape.rank() - i])) {
      fail(
          "'{0}' has the shape {1}, which does not broadcast to {2}: give it indices, as in {0}(i)",
          name, own.to_string(), shape.to_string());
    }
  }
  if (usage.element_assigned && own.product() < shape.product()) {
    fail(
        "'{}' is assigned to, but its shape {} is smaller than {}, so results would overwrite each "
        "other",
        name, own.to_string(), shape.to_string());
  }
}

void Binder::bind(const MapValue& value, bool has_frames) {
  MapBinding& binding = call_.bindings.emplace_back();
  binding.has_frames = has_frames;
  binding.scalar = value.scalar_bytes();
  if (!value.array()) return;
  ArrayView array =
      on_gpu_ ? for_kernels(*value.array()) : value.array()->relabelled(Space::system);
  if (const DType wide = type_in_map(array.dtype()); wide != array.dtype()) {
    // Two names for one array must see each other's stores.
    const auto same = std::ranges::find_if(
        widened_, [&](const Widened& each) { return is_same_view(each.stored, array); });
    const bool is_new = same == widened_.end();
    const ArrayView copy = is_new ? scratch_.array(wide, array.shape()) : same->wide;
    if (is_new) convert(array, copy);
    widened_.push_back({call_.bindings.size() - 1, array, copy});
    array = copy;
  }
  binding.array = value.holds_vectors() ? as_vectors(array) : array;
}

void Binder::run(const MapKernel& kernel, const std::vector<MapVariable>& variables,
                 WorkerPool* pool) {
  kernel.run(call_, pool);
  // An input may be the same memory as an output, so it must not be written back last.
  for (const bool assigned : {false, true}) {
    for (const Widened& each : widened_) {
      if (each.stored.is_writable() &&
          kernel.text().usage.at(variables[each.position].name).assigned == assigned) {
        convert(each.wide, each.stored);
      }
    }
  }
}

}  // namespace bifrost::detail
