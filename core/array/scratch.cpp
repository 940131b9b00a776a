

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <map>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, nbyte)
#define ASAN_UNPOISON_MEMORY_REGION(start, nbyte)
#endif

namespace bifrost {

struct Scratch::Stack {
  struct Chunk {
    std::shared_ptr<std::byte> memory;
    Index nbyte = 0;
    bool on_host = false;

    void guard_from([[maybe_unused]] Index offset) const {
      if (on_host) {
        ASAN_POISON_MEMORY_REGION(memory.get() + offset, nbyte - offset);
      }
    }
    void discard() {
      ASAN_UNPOISON_MEMORY_REGION(memory.get(), nbyte);
      *this = {};
    }
  };
  std::vector<Chunk> chunks = std::vector<Chunk>(1);
  std::size_t chunk = 0;
  Index offset = 0;
  Space space = Space::system;

  ~Stack() {
    for (Chunk& each : chunks) each.discard();
  }

  static Stack& of_this_thread(Space space) {
    thread_local Stack on_host;
    if (!detail::on_gpu(space)) return on_host;
    thread_local std::map<int, Stack> on_gpus;
    Stack& stack = on_gpus[current_gpu()];
    stack.space = Space::cuda;
    return stack;
  }
};

Scratch::Scratch(Space space)
    : stack_(Stack::of_this_thread(space)),
      first_chunk_(stack_.chunk),
      first_offset_(stack_.offset) {}

Scratch::~Scratch() {
  for (; stack_.chunk > first_chunk_; --stack_.chunk) stack_.chunks[stack_.chunk].guard_from(0);
  stack_.offset = first_offset_;
  stack_.chunks[first_chunk_].guard_from(first_offset_);
}

std::byte* Scratch::bytes(Index nbyte) {
  constexpr Index smallest_chunk = 2 << 20;
  // The extra line keeps buffers whose sizes are powers of two out of each other's cache sets.
  const bool on_host = stack_.space == Space::system;
  const Index padded =
      on_host ? detail::round_up(nbyte, 64) + 64 : detail::round_up(nbyte + 1, 256);
  if (stack_.offset + padded > stack_.chunks[stack_.chunk].nbyte) {
    if (stack_.offset > 0) {
      if (stack_.chunk + 1 == stack_.chunks.size()) stack_.chunks.emplace_back();
      ++stack_.chunk;
      stack_.offset = 0;
    }
    if (Stack::Chunk& chunk = stack_.chunks[stack_.chunk]; chunk.nbyte < padded) {
      chunk.discard();
      const Index size = detail::round_up(padded, smallest_chunk);
      chunk = {detail::allocate(size, stack_.space), size, on_host};
      chunk.guard_from(0);
    }
  }
  std::byte* start = stack_.chunks[stack_.chunk].memory.get() + stack_.offset;
  stack_.offset += padded;
  ASAN_UNPOISON_MEMORY_REGION(start, nbyte);
  return start;
}

ArrayView Scratch::array(DType dtype, const Shape& shape) {
  return {bytes(nbyte_of(dtype, shape)), dtype, shape, stack_.space};
}

ArrayView Scratch::array(DType dtype, const Shape& shape, const Shape& order) {
  return {bytes(nbyte_of(dtype, shape)), dtype, shape, detail::dense_strides(shape, order),
          stack_.space};
}

}  // namespace bifrost
