#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/plan/form.hpp>

namespace bifrost::detail {

Form Form::of_memory(DType dtype, const Shape& shape, Space space) {
  Form form{dtype, shape, Shape::filled(shape.rank(), 1), {}, natural_order(shape.rank())};
  constexpr Index typical_nframe = 16;
  form.cut_distance = dense_strides(form.shape_with(typical_nframe));
  form.footprint = form.work = form.element_nbyte();
  if (needs_driver(space)) form.space = space == Space::cuda_managed ? Space::cuda : space;
  return form;
}

int Form::frame_axis() const {
  const Index* found = std::ranges::find(shape, streamed);
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

Shape Form::shape_with(Index nframe) const {
  Shape result = shape;
  std::ranges::replace(result, streamed, nframe);
  return result;
}

void Form::coarsen(int axis, Index factor) {
  const double distance =
      static_cast<double>(cut_distance[axis]) * static_cast<double>(divide_up(factor, grain[axis]));
  cut_distance[axis] = static_cast<Index>(std::min(distance, 1e18));
  grain[axis] = divide_up(grain[axis], factor);
  if (shape[axis] == streamed) {
    batch = std::max<Index>(1, batch / factor);
  } else {
    shape[axis] = divide_up(shape[axis], factor);
  }
}

}  // namespace bifrost::detail
