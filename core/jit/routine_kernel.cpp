#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/kernel_cache.hpp>
#include <bifrost/core/host/kernel_store.hpp>
#include <bifrost/core/jit/map_arguments.hpp>
#include <bifrost/core/jit/routine_kernel.hpp>

namespace bifrost::detail {
namespace {

std::string key_of(const Routine& routine, const RoutineCall& call, const RoutineLayout& layout) {
  std::string key = fmt::format(
      "routine {} {} {} {} {} {} {} {} {}", call.on_gpu ? current_gpu() : -1, layout.in_pieces,
      layout.is_flat, layout.along, layout.width, layout.depth, layout.nwoven,
      fmt::join(layout.element_steps, ","), fmt::join(layout.row_steps, ","));
  const auto add_text = [&](const std::string& text) {
    key.append(std::to_string(text.size())).append(":").append(text);
  };
  const auto add_field = [&](char role, const std::string& name, DType dtype) {
    key.append(" ").append(1, role).append(name).append(" ").append(dtype.name());
  };
  for_each_text(routine, add_text);
  for (std::size_t i = 0; i < call.variables.size(); ++i) {
    const Routine::Parameter& parameter = routine.parameters[i];
    const int role = (parameter.is_output ? 2 : 0) + (parameter.per_row ? 1 : 0);
    add_field(call.variables[i].is_array ? "eiEO"[role] : 'n', parameter.name,
              call.variables[i].dtype);
  }
  for (const TypedName& field : routine.carried) add_field('c', field.name, field.dtype);
  for (const auto& [name, dtype] : routine.types) add_field('t', name, dtype);
  for (const Sweep& pass : routine.passes) {
    key += " pass";
    for (const Reducer& reducer : pass.reducers) {
      add_text(reducer.name);
      for (const TypedName& field : reducer.state) add_field('s', field.name, field.dtype);
    }
  }
  return key;
}

class RoutineProgram {
 public:
  RoutineProgram(const Routine& routine, const RoutineCall& call, const RoutineLayout& layout) {
    const RoutineSource source(routine, call.variables, layout);
    const auto explain = [&](const std::string& log) {
      return explain_failure(log, source.user_texts);
    };
    if (call.on_gpu) {
      gpu_.emplace(source.text, routine.name, explain);
    } else {
      cpu_.emplace(source.text, routine.name, explain, follows_numpy(source.text));
    }
  }

  /// Each of the `ntile` tiles has about `tile_nelement` elements to work on.
  void run(const char* name, const void* arguments, Index ntile, Index tile_nelement,
           WorkerPool& pool) const {
    if (gpu_) return gpu_->launch(name, {ntile, gpu::block_nthread}, arguments);
    constexpr Index least_per_task = 1 << 15;
    constexpr Index tasks_per_thread = 8;
    const Index per_task = std::max(divide_up(least_per_task, std::max<Index>(1, tile_nelement)),
                                    divide_up(ntile, tasks_per_thread * pool.nthread()));
    HostProgram::Entry* const entry = cpu_->entry(name);
    pool.run(divide_up(ntile, per_task), [&](Index task) {
      HostProgram::call(entry, arguments, task * per_task, std::min(ntile, (task + 1) * per_task));
    });
  }

 private:
  std::optional<cuda::Program> gpu_;
  std::optional<HostProgram> cpu_;
};

ArgumentBytes arguments_for(const RoutineCall& call, const std::vector<ArrayView>& arrays,
                            const RoutineSchedule& schedule) {
  ArgumentBytes bytes;
  bytes.append(std::array<Index, 2>{schedule.count, 0});
  for (std::size_t i = 0; i < call.bindings.size(); ++i) {
    if (!call.variables[i].is_array) bytes.append(call.bindings[i].scalar);
  }
  bytes.append(schedule.split);
  for (const LoopNest* loops : {&schedule.rows, &schedule.elements}) {
    bytes.append(loops->walk());
    bytes.append(loops->operand(0));
    for (int k = 0; k < std::ssize(arrays); ++k) bytes.append(loops->operand(k + 1, arrays[k]));
  }
  return bytes;
}

void check_size(const Routine& routine, Index narray, Index nnumber) {
  if (narray > Routine::most_arrays || nnumber > Routine::most_numbers) {
    fail("there are {} arrays and {} numbers, but at most {} and {} are possible", narray, nnumber,
         Routine::most_arrays, Routine::most_numbers);
  }
  if (state_nbyte(routine) > Routine::most_state_nbyte) {
    fail("the state has {} bytes, but at most {} are possible", state_nbyte(routine),
         Routine::most_state_nbyte);
  }
}

}  // namespace

void run_kernel(const Routine& routine, const RoutineCall& call, WorkerPool& pool) {
  std::vector<ArrayView> arrays;
  for (std::size_t i = 0; i < call.bindings.size(); ++i) {
    if (call.variables[i].is_array) arrays.push_back(call.bindings[i].array);
  }
  check_size(routine, std::ssize(arrays), std::ssize(call.bindings) - std::ssize(arrays));
  for (int axis = 0; axis < call.shape.rank(); ++axis) {
    if (!call.reduced[axis] && call.shape[axis] == 0) return;
  }
  RoutineSchedule schedule(routine, arrays, call.shape, call.reduced, call.on_gpu);
  const auto program = std::static_pointer_cast<const RoutineProgram>(
      remembered(key_of(routine, call, schedule.layout), [&]() -> Loaded {
        return std::make_shared<RoutineProgram>(routine, call, schedule.layout);
      }));
  const Index nrow = schedule.rows.nitem();
  const Index tile_nrow = divide_up(nrow, schedule.ntile);
  const auto run = [&](const char* name, Index ntile, Index row_length) {
    program->run(name, arguments_for(call, arrays, schedule).data(), ntile, tile_nrow * row_length,
                 pool);
  };
  if (!schedule.layout.in_pieces) return run("routine_rows", schedule.ntile, schedule.count);

  gpu::Split& split = schedule.split;
  Scratch scratch(call.on_gpu ? Space::cuda : Space::system);
  split.partials = scratch.values<char>(split.npiece * nrow * state_nbyte(routine));
  split.carried = scratch.values<char>(nrow * carried_nbyte(routine));
  for (split.pass = 0; split.pass < std::ssize(routine.passes); ++split.pass) {
    run("routine_pieces", split.npiece * schedule.ntile, split.piece_length);
    run("routine_merge", schedule.ntile, split.npiece);
  }
}

}  // namespace bifrost::detail
