#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/map/stream_map.hpp>
#include <bifrost/core/ops/map/variables.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>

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

bool intersect(const Box& a, const Box& b) {
  for (int axis = 0; axis < a.begin.rank(); ++axis) {
    if (a.end(axis) <= b.begin[axis] || b.end(axis) <= a.begin[axis]) return false;
  }
  return true;
}

// Replaces each box by its parts that lie outside `hole`.
void cut_out(const Box& hole, int first_axis, std::vector<Box>& boxes) {
  for (std::size_t i = boxes.size(); i-- > 0;) {
    if (!intersect(boxes[i], hole)) continue;
    Box rest = std::exchange(boxes[i], boxes.back());
    boxes.pop_back();
    for (int turn = 0; turn < rest.begin.rank(); ++turn) {
      const int axis = (first_axis + turn) % rest.begin.rank();
      const Index begin = std::max(rest.begin[axis], hole.begin[axis]);
      const Index end = std::min(rest.end(axis), hole.end(axis));
      if (rest.begin[axis] < begin)
        boxes.push_back(rest.with(axis, rest.begin[axis], begin - rest.begin[axis]));
      if (end < rest.end(axis)) boxes.push_back(rest.with(axis, end, rest.end(axis) - end));
      rest = rest.with(axis, begin, end - begin);
    }
  }
}

class MapStage final : public KernelStage {
 public:
  explicit MapStage(StreamMap map)
      : KernelStage(map.output().dtype, whole_axes_of(map)), map_(std::move(map)) {}

  Index advance(Range frames, WorkerPool& pool) override {
    const Index end = KernelStage::advance(frames, pool);
    gaps_.clear();
    if (end > frames.begin) collect_gaps({frames.begin, end}, gaps_);
    return end;
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    gaps.push_back(map_.map_gap(gap, upstream().form().shape));
  }

 private:
  static std::vector<WholeAxis> whole_axes_of(const StreamMap& map) {
    const Shape shape = map.output().shape();
    std::vector<WholeAxis> whole;
    for (int axis = 0; axis < shape.rank() && map.needs_whole_frames(); ++axis) {
      if (shape[axis] != streamed) whole.push_back({axis, shape[axis]});
    }
    return whole;
  }

  void run(const ArrayView& in, const ArrayView& out, const Box& where) const override {
    map_.run({&in, 1}, out, where, gaps_, nullptr);
  }

  StreamMap map_;
  /// In the frames of the last advance.
  std::vector<Gap> gaps_;
};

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
      frame_axis_(output_.frame_axis()),
      given_(&options.constants) {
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
    if (i <= inputs.size()) {
      indexes_streams_ |= usage.as_array;
      needs_whole_frames_ |= usage.as_array || shapes[i] != shape;
    }
  }
  const Usage& of_output = kernel_->text().usage.at(options.output);
  if (!of_output.as_element && !of_output.as_array) {
    fail("the code never mentions the output, which is called '{}'", options.output);
  }
  fills_output_ = of_output.only_overwritten;
}

Gap StreamMap::map_gap(const Gap& gap, const Shape& input_shape) const {
  Gap spread = gap;
  for (int axis = 0; axis < input_shape.rank(); ++axis) {
    if (axis == frame_axis_ || (!indexes_streams_ && input_shape[axis] != 1)) continue;
    spread.missing *=
        static_cast<double>(gap.box.extent[axis]) / static_cast<double>(input_shape[axis]);
    spread.box = spread.box.with(axis, 0, output_.axes[axis].length);
  }
  return spread;
}

void StreamMap::run(std::span<const ArrayView> inputs, const ArrayView& out, const Box& where,
                    std::span<const Gap> gaps, WorkerPool* pool) const {
  thread_local std::vector<Box> valid;
  valid.assign(1, where);
  for (const Gap& gap : gaps) {
    if (gap.missing == 1) cut_out(gap.box, frame_axis_, valid);
  }
  // What the code does not assign must not be whatever the memory last held.
  if (!fills_output_ || valid.size() != 1 || valid.front() != where) fill_zero(out);
  for (const Box& part : valid) run_part(inputs, out, where, part, pool);
}

void StreamMap::run_part(std::span<const ArrayView> inputs, const ArrayView& out, const Box& where,
                         const Box& part, WorkerPool* pool) const {
  thread_local MapCall call;
  call.box = part;
  call.frame_axis = frame_axis_;
  call.bindings.clear();
  Binder binder(call, on_gpu_);
  for (const ArrayView& in : inputs) {
    // An input keeps all of an axis on which it differs from the output.
    Box own = part;
    for (int axis = 0; axis < in.rank(); ++axis) {
      if (in.shape()[axis] != out.shape()[axis])
        own = own.with(axis, where.begin[axis], in.shape()[axis]);
    }
    binder.bind(part_of(in, where, own).read_only(), true);
  }
  binder.bind(part_of(out, where, part), true);
  for (std::size_t i = 0; i < constants_.size(); ++i)
    binder.bind(constants_[i].array() ? constants_[i] : (*given_)[i].second);
  binder.run(*kernel_, variables_, pool);
}

void add_map(Plan& plan, const std::string& code, const MapBlockOptions& options) {
  StreamMap map(code, options, {plan.header()}, plan.space());
  plan.header() = map.output();
  plan.add_stage(std::make_unique<MapStage>(std::move(map)));
}

}  // namespace bifrost::detail
