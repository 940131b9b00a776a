#pragma once

#include <bifrost/blocks/pipeline/run/ports.hpp>

namespace bifrost::detail {

/// Flags the output of a block whose working is unknown, as finely as its shapes allow.
class GapForwarder {
 public:
  /// Call it after each gulp, before the output commits.
  void forward(std::span<const ReadGulp> inputs, Index overlap, const WriteGulp& gulp,
               Output& output);

 private:
  // Of the input since the output last committed anything.
  double frames_seen_ = 0;
  double frames_missing_ = 0;
};

}  // namespace bifrost::detail
