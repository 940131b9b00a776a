#pragma once

#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/jit/map_kernel.hpp>
#include <bifrost/core/ops/map/map.hpp>

// What the function and the block share.

namespace bifrost::detail {

/// The type that code sees: 8 bits for packed integers other than ci4, and 32 for 16-bit floats.
DType type_in_map(DType stored);

/// The shape that code sees.
Shape shape_in_map(const MapValue& value);

MapVariable variable_for(const std::string& name, const MapValue& value);

/// Throws unless the code can use an array of that shape as an element of `shape`.
void check_broadcast(const std::string& name, const Usage& usage, const Shape& own,
                     const Shape& shape);

/// Binds values for one call. Arrays of a type that code cannot address go through wider copies.
class Binder {
 public:
  Binder(MapCall& call, bool on_gpu)
      : call_(call), on_gpu_(on_gpu), scratch_(on_gpu ? Space::cuda : Space::system) {}

  void bind(const MapValue& value, bool has_frames = false);
  void run(const MapKernel& kernel, const std::vector<MapVariable>& variables, WorkerPool* pool);

 private:
  struct Widened {
    std::size_t position;
    ArrayView stored;
    ArrayView wide;
  };

  MapCall& call_;
  bool on_gpu_;
  Scratch scratch_;
  std::vector<Widened> widened_;
};

}  // namespace bifrost::detail
