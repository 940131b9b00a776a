#pragma once

#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <vector>

namespace bifrost::detail {

/// For a function of several of the user's arrays: it works where its output lies, and the inputs
/// are brought there.
class Workplace {
 public:
  /// Throws if the output cannot be written.
  explicit Workplace(const ArrayView& output);

  /// `cuda` only if that is really a GPU.
  Space space() const { return output_.space(); }
  const ArrayView& output() const { return output_; }
  /// A copy, if the array lies elsewhere or overlaps the output.
  ArrayView input(const ArrayView& array);
  /// Waits for the GPU, if the host can see an array that it uses.
  void finish() const;

 private:
  ArrayView as_seen(const ArrayView& array);

  cuda::OnGpu owner_;
  bool waits_ = false;
  ArrayView output_;
  std::vector<Array> copies_;
};

}  // namespace bifrost::detail
