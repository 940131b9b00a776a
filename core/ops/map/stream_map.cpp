#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <bifrost/core/ops/map/variables.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>

namespace bifrost::detail {
namespace {

Shape frame_shape(const Header& header) {
  Shape shape = header.shape();
  shape.erase(header.frame_axis());
  return shape;
}

Header output_of(const std::vector<Header>& inputs, const MapBlockOptions& options) {
  Header output = inputs.front();
  output.dtype = options.dtype.value_or(output.dtype);
  const int frame_axis = output.frame_axis();
  for (const Header& input : inputs) {
    if (input.axes.size() != output.axes.size() || input.frame_axis() != frame_axis) {
      fail("the inputs {} and {} do not have the same axes: match them with views",
           inputs.front().summary(), input.summary());
    }
    for (std::size_t axis = 0; axis < input.axes.size(); ++axis) {
      if (output.axes[axis].length == 1) output.axes[axis] = input.axes[axis];
    }
  }
  if (options.shape.empty()) return output;

  if (options.shape.size() + 1 != output.axes.size()) {
    fail("the shape has {} lengths, but a frame of {} has {} axes: add or remove axes with a view",
         options.shape.size(), output.summary(), output.axes.size() - 1);
  }
  auto length = options.shape.begin();
  for (Axis& axis : output.axes) {
    if (axis.length == streamed) continue;
    if (*length < 1) fail("the shape has a length of {}, but each must be at least 1", *length);
    // What the entries of a new length stand for is unknown.
    if (*length != axis.length) axis = {axis.label, *length};
    ++length;
  }
  return output;
}

MapVariable stream_variable(const std::string& name, const Header& header, bool writable) {
  return {name, type_in_map(header.dtype), true, frame_shape(header).rank(), 0, writable};
}

}  // namespace

MapValue constant_in(Space space, const MapValue& value) {
  if (!value.array()) return value;
  const ArrayView& given = *value.array();
  const Array stored(given.dtype(), given.shape());
  strided_copy(given, stored);
  const Array wide(type_in_map(given.dtype()), given.shape());
  convert(stored, wide);
  Array placed(wide.dtype(), wide.shape(), space);
  strided_copy(wide, placed);
  static_cast<ArrayView&>(placed) = placed.read_only();
  return value.holds_vectors() ? MapValue::vectors(placed) : placed;
}

StreamMap::StreamMap(const std::string& code, const MapBlockOptions& options,
                     const std::vector<Header>& inputs, Space space)
    : on_gpu_(on_gpu(space)),
      output_(output_of(inputs, options)),
      frame_axis_(output_.frame_axis()) {
  const Shape shape = frame_shape(output_);
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    variables_.push_back(stream_variable(options.inputs[i], inputs[i], false));
    shapes.push_back(frame_shape(inputs[i]));
  }
  variables_.push_back(stream_variable(options.output, output_, true));
  shapes.push_back(shape);
  for (const auto& [name, value] : options.constants) {
    constants_.push_back(constant_in(on_gpu_ ? Space::cuda : Space::system, value));
    variables_.push_back(variable_for(name, constants_.back()));
    shapes.push_back(shape_in_map(value));
  }
  kernel_ = MapKernel::get(
      {code, options.extra_code, options.axis_names, shape.rank(), variables_, on_gpu_}, "");

  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (!variables_[i].is_array) continue;
    const Usage& usage = kernel_->text().usage.at(variables_[i].name);
    check_broadcast(variables_[i].name, usage, shapes[i], shape);
    if (i <= inputs.size()) needs_whole_frames_ |= usage.as_array || shapes[i] != shape;
  }
  const Usage& of_output = kernel_->text().usage.at(options.output);
  if (!of_output.as_element && !of_output.as_array) {
    fail("the code never mentions the output, which is called '{}'", options.output);
  }
  fills_output_ = of_output.only_overwritten;
}

void StreamMap::run(std::span<const ArrayView> inputs, const ArrayView& out, const Box& where,
                    WorkerPool* pool) const {
  // What the code does not assign must not be whatever the memory last held.
  if (!fills_output_) fill_zero(out);
  thread_local MapCall call;
  call.box = where;
  call.frame_axis = frame_axis_;
  call.bindings.clear();
  Binder binder(call, on_gpu_);
  for (const ArrayView& in : inputs) binder.bind(in.read_only(), true);
  binder.bind(out, true);
  for (const MapValue& constant : constants_) binder.bind(constant);
  binder.run(*kernel_, variables_, pool);
}

void add_map(Plan& plan, const std::string& code, const MapBlockOptions& options) {
  const auto map =
      std::make_shared<const StreamMap>(code, options, std::vector{plan.header()}, plan.space());
  const Header& output = map->output();
  std::vector<WholeAxis> whole;
  for (int axis = 0; axis < std::ssize(output.axes) && map->needs_whole_frames(); ++axis) {
    if (axis != output.frame_axis()) whole.push_back({axis, output.axes[axis].length});
  }
  plan.add_stage(strided_kernel(output.dtype, std::move(whole),
                                [map](const ArrayView& in, const ArrayView& out, const Box& where) {
                                  map->run({&in, 1}, out, where, nullptr);
                                }));
  plan.header() = output;
}

}  // namespace bifrost::detail
