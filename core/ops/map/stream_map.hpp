#pragma once

#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/jit/map_kernel.hpp>
#include <bifrost/core/ops/map/stream_map_options.hpp>
#include <bifrost/core/ops/plan/plan.hpp>

namespace bifrost::detail {

/// A `map` from the frames of some streams to those of another, compiled for one sequence.
class StreamMap {
 public:
  /// `space` is where the streams lie. `options` must outlive it, and the numbers among its
  /// constants may change between runs.
  StreamMap(const std::string& code, const MapBlockOptions& options,
            const std::vector<Header>& inputs, Space space);

  const Header& output() const { return output_; }
  /// If not, each output element depends only on the same element of the inputs.
  bool needs_whole_frames() const { return needs_whole_frames_; }

  /// What a gap in an input of that shape means for the output.
  Gap map_gap(const Gap& gap, const Shape& input_shape) const;

  /// `where` is the place of `out` in its stream. What `gaps` say is lost entirely becomes zero,
  /// and the code does not run there.
  void run(std::span<const ArrayView> inputs, const ArrayView& out, const Box& where,
           std::span<const Gap> gaps, WorkerPool* pool) const;

 private:
  void run_part(std::span<const ArrayView> inputs, const ArrayView& out, const Box& where,
                const Box& part, WorkerPool* pool) const;
  bool on_gpu_;
  Header output_;
  int frame_axis_;
  const MapValues* given_;
  std::vector<MapValue> constants_;
  std::vector<MapVariable> variables_;
  std::shared_ptr<const MapKernel> kernel_;
  bool needs_whole_frames_ = false;
  bool indexes_streams_ = false;
  bool fills_output_ = false;
};

/// The same value with any array copied to `space`, read-only and in the type that code sees.
MapValue constant_in(Space space, const MapValue& value);

/// Appends a `map` of one input.
void add_map(Plan& plan, const std::string& code, const MapBlockOptions& options);

}  // namespace bifrost::detail
