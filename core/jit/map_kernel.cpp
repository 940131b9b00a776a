#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/core/jit/diagnostics.hpp>
#include <bifrost/core/jit/map_arguments.hpp>
#include <bifrost/core/jit/tokens.hpp>
#include <limits>

namespace bifrost::detail {
namespace {

std::string key_of(const MapSpec& spec) {
  std::string key = fmt::format("map {} {} {} {} ", spec.on_gpu ? current_gpu() : -1, spec.rank,
                                spec.code.size(), spec.extra_code.size());
  key.append(spec.code).append(spec.extra_code);
  for (const std::string& name : spec.axis_names)
    fmt::format_to(back_inserter(key), "\n{} {}", name.size(), name);
  for (const auto& [name, dtype] : spec.types)
    fmt::format_to(back_inserter(key), "\v{} {}", name, kernel_type(dtype));
  for (const MapVariable& each : spec.variables) {
    fmt::format_to(back_inserter(key), "\t{} {} {} {} {} {}", each.name.size(), each.name,
                   kernel_type(each.dtype), each.is_array ? each.rank : -1, each.vector_length,
                   each.writable);
  }
  return key;
}

MapText read_text(const MapSpec& spec) {
  check_names(spec);
  std::vector<std::string> arrays;
  for (const MapVariable& variable : spec.variables) {
    if (variable.is_array) arrays.push_back(variable.name);
  }
  MapText text(spec.code, spec.extra_code, arrays);
  if (split_tokens(text.code).empty()) fail("the code is empty");
  return text;
}

}  // namespace

std::shared_ptr<const MapKernel> MapKernel::get(const MapSpec& spec, std::string_view summary) {
  return std::static_pointer_cast<const MapKernel>(remembered(key_of(spec), [&]() -> Loaded {
    return std::make_shared<MapKernel>(
        spec, fmt::format("map {}", summary.empty() ? spec.code : summary));
  }));
}

MapKernel::MapKernel(const MapSpec& spec, const std::string& summary)
    : text_(read_text(spec)), source_(spec, text_) {
  // Stores are what suffers most from being scattered.
  for (std::size_t i = source_.elements.size(); i-- > 0;) {
    if (text_.usage.at(spec.variables[source_.elements[i]].name).element_assigned) {
      leader_ = source_.element_operand(i);
    }
  }
  const auto explain = [&](const std::string& log) {
    return explain_failure(log, text_, std::string(spec.extra_code_name));
  };
  if (spec.on_gpu) {
    gpu_program_.emplace(source_.text, summary, explain);
  } else {
    const HostProgram& program =
        cpu_program_.emplace(source_.text, summary, explain, follows_numpy(source_.text));
    unit_entry_ = program.entry("map_unit");
    strided_entry_ = program.entry("map_strided");
    streaming_entry_ = program.entry("map_streaming");
    spreading_entry_ = program.entry("map_spreading");
  }
  source_.text = {};
}

LoopNest MapKernel::loops_for(const MapCall& call) const {
  const Shape& shape = call.box.extent;
  std::array<Shape, LoopNest::max_operands> strides;
  std::fill_n(strides.begin(), source_.noperand(), Shape::filled(shape.rank(), 0));
  if (call.frame_axis >= 0 && text_.uses_frame) strides[0][call.frame_axis] = 1;
  for (int axis = 0, operand = 1; axis < shape.rank() && source_.nindex > 0; ++axis) {
    if (axis == call.frame_axis) continue;
    if (call.box.end(axis) > std::numeric_limits<int>::max()) {
      fail("an index is an int, which cannot count to {}: split that axis", call.box.end(axis));
    }
    strides[operand++][axis] = 1;
  }
  for (std::size_t i = 0; i < source_.elements.size(); ++i) {
    strides[source_.element_operand(i)] = element_strides(call.bindings[source_.elements[i]], call);
  }
  for (std::size_t i = 0; i < source_.arrays.size(); ++i) {
    strides[source_.array_operand(i)] = start_strides(call.bindings[source_.arrays[i]], call);
  }
  LoopNest loops(shape, std::span(strides).first(source_.noperand()));
  leader_ >= 0 ? loops.follow(leader_) : loops.merge();
  return loops;
}

// Whether, along the innermost loop, the last index and the elements step by one and all else
// stands.
bool MapKernel::has_unit_strides(const LoopNest& loops, const MapCall& call) const {
  for (int operand = 0; operand < source_.noperand(); ++operand) {
    const bool steps =
        operand > 0 && operand >= source_.nindex && operand < source_.array_operand(0);
    if (loops[0].strides[operand] != (steps ? 1 : 0)) return false;
  }
  return std::ranges::all_of(source_.arrays, [&](int i) {
    const MapBinding& binding = call.bindings[i];
    int last = binding.array.rank() - 1;
    if (binding.has_frames && last == call.frame_axis) --last;
    return last < 0 || (binding.array.strides()[last] == 1 && binding.array.shape()[last] > 1);
  });
}

// Whether an element may be worked on in a copy, because no other array would show it changing.
bool MapKernel::stands_alone(std::size_t element, const MapCall& call) const {
  const ArrayView& own = call.bindings[source_.elements[element]].array;
  const auto is_shared = [&](int other) {
    return other != source_.elements[element] && may_overlap(call.bindings[other].array, own);
  };
  return !own.is_writable() || (std::ranges::none_of(source_.elements, is_shared) &&
                                std::ranges::none_of(source_.arrays, is_shared));
}

bool MapKernel::gains_by_spreading(LoopNest loops, const MapCall& call) const {
  constexpr Index long_row = 32;
  for (std::size_t i = 0; i < source_.elements.size(); ++i) {
    Index& stride = loops[0].strides[source_.element_operand(i)];
    if (stride == 0 && source_.element_operand(i) != leader_) stride = 1;
  }
  return source_.takes_copies && loops[0].count >= long_row && has_unit_strides(loops, call);
}

// Only for a result that would not have stayed in the cache anyway.
bool MapKernel::gains_by_streaming(const LoopNest& loops, const MapCall& call) const {
  constexpr Index least_nbyte = 32 << 20;
  constexpr Index long_row = 4096;
  return source_.streamed >= 0 && loops[0].count >= long_row &&
         call.bindings[source_.elements[source_.streamed]].array.nbyte() >= least_nbyte &&
         stands_alone(source_.streamed, call);
}

void MapKernel::run(const MapCall& call, WorkerPool* pool) const {
  if (call.box.extent.product() == 0) return;
  LoopNest loops = loops_for(call);
  gpu_program_ ? run_on_gpu(loops, call) : run_on_cpu(loops, call, pool);
}

void MapKernel::run_on_cpu(LoopNest& loops, const MapCall& call, WorkerPool* pool) const {
  // A row too short for vectors costs more to start than to run.
  constexpr Index short_row = 8;
  if (loops.nloop() > 1 && loops[0].count < std::min(short_row, loops[1].count)) {
    std::swap(loops[0], loops[1]);
  }
  Entry* entry = strided_entry_;
  if (has_unit_strides(loops, call)) {
    entry = gains_by_streaming(loops, call) ? streaming_entry_ : unit_entry_;
  } else if (gains_by_spreading(loops, call)) {
    entry = spreading_entry_;
  }
  const MapArgumentBytes arguments(source_, call, loops);

  constexpr Index tasks_per_thread = 8;
  constexpr Index most_per_task = Index{1} << 30;
  const Index least_per_task = text_.has_loop ? 16 : 16384;
  const Index nitem = loops.nitem();
  const Index wanted_ntask = pool == nullptr ? 1 : tasks_per_thread * pool->nthread();
  const Index per_task =
      std::min(most_per_task, round_up(divide_up(nitem, wanted_ntask), least_per_task));
  const auto run_task = [&](Index task) {
    HostProgram::call(entry, arguments.data(), task * per_task,
                      std::min(nitem, (task + 1) * per_task));
  };
  const Index ntask = divide_up(nitem, per_task);
  if (pool != nullptr) return pool->run(ntask, run_task);
  for (Index task = 0; task < ntask; ++task) run_task(task);
}

bool MapKernel::can_use_registers(const LoopNest& loops, const MapCall& call) const {
  if (source_.width == 1 || loops[0].count == 0 || !has_unit_strides(loops, call)) return false;
  for (std::size_t i = 0; i < source_.elements.size(); ++i) {
    const MapBinding& binding = call.bindings[source_.elements[i]];
    ArrayView first = binding.array;
    if (!binding.has_frames) {
      first = first.restrided({}, {}, offset_of(call.box.begin, element_strides(binding, call)));
    }
    if (!loops.can_widen(source_.element_operand(i), first, source_.width) ||
        !stands_alone(i, call))
      return false;
  }
  return true;
}

void MapKernel::run_on_gpu(LoopNest& loops, const MapCall& call) const {
  LoopNest wide = loops;
  if (wide.nloop() == 1) wide[0].count -= wide[0].count % source_.width;
  Index done = 0;
  if (can_use_registers(wide, call)) {
    done = wide[0].count;
    wide.widen(source_.width);
    gpu_program_->launch("map_unit", wide.grid(1), MapArgumentBytes(source_, call, wide).data());
    if (done == loops[0].count) return;
  }
  const MapArgumentBytes arguments(source_, call, loops, done);
  loops[0].count -= done;
  gpu_program_->launch("map_strided", loops.grid(1), arguments.data());
}

}  // namespace bifrost::detail
