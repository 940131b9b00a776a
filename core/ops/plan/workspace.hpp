#pragma once

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/array.hpp>
#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <vector>

// For operations that keep state, and so cannot be stages.
namespace bifrost::detail {

/// Where work on data in that space is done: `cuda` only if that is really a GPU.
inline Space working_space(Space space) { return on_gpu(space) ? Space::cuda : Space::system; }

/// `convert`, shared among the workers.
void convert_with(WorkerPool& pool, const ArrayView& in, const ArrayView& out);

/// The same into f32 rows that will have left the cache before they are read.
void convert_past_cache(WorkerPool& pool, const ArrayView& in, const ArrayView& out);

/// The floats from one row to the next: an odd number of cache lines, so that rows share no sets.
constexpr Index pitch_for(Index length) { return (length + 15) / 32 * 32 + 16; }

/// One thread for each item.
cuda::Grid grid_for(Index nitem);

/// Plain structs as an array of bytes.
template <class T>
ArrayView bytes_of(std::vector<T>& items) {
  return {static_cast<void*>(items.data()), "u8", {std::ssize(items) * Index{sizeof(T)}}};
}

/// A copy on this thread's GPU.
Array uploaded(const ArrayView& array);

}  // namespace bifrost::detail
