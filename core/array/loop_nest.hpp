#pragma once

#include <bifrost/core/array/array.hpp>
#include <bifrost/core/array/nest.cuh>
#include <bifrost/core/cuda/libraries.hpp>

namespace bifrost::detail {

/// Nested loops over several operands, the innermost first, for kernels compiled at run time.
class LoopNest {
 public:
  static constexpr int max_operands = 32;
  /// The most that one instruction of a GPU moves.
  static constexpr int widest_nbit = 128;

  struct Loop {
    Index count;
    std::array<Index, max_operands> strides;
  };

  /// One loop for each axis of `shape`, given each operand's strides.
  LoopNest(const Shape& shape, std::span<const Shape> strides);
  LoopNest(const Shape& shape, std::initializer_list<Shape> strides)
      : LoopNest(shape, std::span(strides.begin(), strides.size())) {}

  /// Adds an outermost loop.
  void add(const Loop& loop);
  Loop take(int level);
  /// Orders the loops by the strides of one operand, and then merges them.
  void follow(int operand);
  /// Joins neighbours that every operand runs straight through. At least one loop is left.
  void merge();

  int nloop() const { return nloop_; }
  Loop& operator[](int level) { return loops_[level]; }
  const Loop& operator[](int level) const { return loops_[level]; }
  Index nitem() const;

  /// Whether `width` items can be one aligned access to `array`, which is that operand, if each
  /// item is `step` elements of it.
  bool can_widen(int operand, const ArrayView& array, Index width, Index step = 1) const;
  /// Makes each `width` items one.
  void widen(Index width);

  gpu::Walk walk() const;
  /// With no array, the operand is a number that starts from zero.
  gpu::Operand operand(int which, const ArrayView& array = {}) const;

  /// The arrays are the first operands.
  template <int n>
  gpu::Nest<n> for_gpu(const std::array<ArrayView, n>& arrays) const {
    gpu::Nest<n> nest{walk(), {}};
    for (int which = 0; which < n; ++which) nest.operands[which] = operand(which, arrays[which]);
    return nest;
  }

  /// Enough threads to take that many items each.
  cuda::Grid grid(int items_per_thread) const;

 private:
  /// With room for a kernel's own loops, while its alignment is checked.
  std::array<Loop, gpu::max_loops + 2> loops_;
  int nloop_ = 0;
};

/// The number by which kernels know a data type.
inline Index kernel_type(DType dtype) {
  return 100 * dtype.component_nbit() + 10 * dtype.ncomponent() + static_cast<int>(dtype.kind());
}

}  // namespace bifrost::detail
