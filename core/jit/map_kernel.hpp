#pragma once

#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/core/jit/host_compiler.hpp>
#include <bifrost/core/jit/map_source.hpp>

namespace bifrost::detail {

/// What a variable stands for in one call.
struct MapBinding {
  /// The whole array, without any axis that makes vectors. Its strides count its elements or
  /// vectors.
  ArrayView array{};
  /// Whether the array is part of a stream. It then has the call's axes, and starts where the box
  /// does.
  bool has_frames = false;
  std::array<std::byte, MapSource::scalar_slot_nbyte> scalar{};
};

struct MapCall {
  /// The indices to run over. On the frame axis they are frame numbers.
  Box box{};
  int frame_axis = -1;
  /// One for each variable. Arrays that are used as elements must broadcast to the box.
  std::vector<MapBinding> bindings{};
};

/// A compiled `map`. Safe from any thread.
class MapKernel {
 public:
  /// Through the kernel cache. `summary` is what lists of the cache call it.
  static std::shared_ptr<const MapKernel> get(const MapSpec& spec, std::string_view summary);

  MapKernel(const MapSpec& spec, const std::string& summary);

  const MapText& text() const { return text_; }

  /// On a GPU it is queued. On the CPU it uses `pool`, or if that is null only the calling thread.
  void run(const MapCall& call, WorkerPool* pool) const;

 private:
  LoopNest loops_for(const MapCall& call) const;
  bool has_unit_strides(const LoopNest& loops, const MapCall& call) const;
  bool gains_by_spreading(LoopNest loops, const MapCall& call) const;
  bool stands_alone(std::size_t element, const MapCall& call) const;
  bool gains_by_streaming(const LoopNest& loops, const MapCall& call) const;
  bool can_use_registers(const LoopNest& loops, const MapCall& call) const;
  void run_on_cpu(LoopNest& loops, const MapCall& call, WorkerPool* pool) const;
  void run_on_gpu(LoopNest& loops, const MapCall& call) const;

  MapText text_;
  MapSource source_;

  /// The operand whose layout the loops follow, or -1 to keep the order of the axes.
  int leader_ = -1;
  std::optional<cuda::Program> gpu_program_;
  std::optional<HostProgram> cpu_program_;
  using Entry = HostProgram::Entry;
  Entry* unit_entry_ = nullptr;
  Entry* strided_entry_ = nullptr;
  Entry* streaming_entry_ = nullptr;
  Entry* spreading_entry_ = nullptr;
};

}  // namespace bifrost::detail
