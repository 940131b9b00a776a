#pragma once

#include <bifrost/core/array/array.hpp>

namespace bifrost {

/// Temporary memory from a stack that each thread keeps, so kernels allocate nothing once warm.
/// It is uninitialised, and free again when this object ends. Use only the newest living one.
class Scratch {
 public:
  /// For `cuda`, it is on this thread's GPU, for work that this thread queues. For any other space
  /// it is system memory.
  explicit Scratch(Space space = Space::system);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::byte* bytes(Index nbyte);

  template <class T>
  T* values(Index count) {
    return reinterpret_cast<T*>(bytes(count * static_cast<Index>(sizeof(T))));
  }

  ArrayView array(DType dtype, const Shape& shape);
  /// `order` lists the axes from the slowest in memory to the fastest.
  ArrayView array(DType dtype, const Shape& shape, const Shape& order);

 private:
  struct Stack;
  Stack& stack_;
  std::size_t first_chunk_;
  Index first_offset_;
};

}  // namespace bifrost
