#pragma once

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/jit/language.hpp>
#include <bifrost/core/ops/map/map.hpp>

namespace bifrost::detail {

/// Where the work on some values is done.
class WorkSite {
 public:
  /// Throws if there is no array, or the arrays are not all on one device.
  explicit WorkSite(const MapValues& data);

  /// For new arrays.
  Space space() const { return space_; }
  int gpu() const { return gpu_; }
  bool on_gpu() const { return reaches_gpu(space_) && needs_driver(space_); }
  /// Waits for queued work, if the host could see it unfinished.
  void settle() const;

 private:
  Space space_;
  int gpu_;
  bool has_managed_ = false;
};

/// What all the arrays broadcast to. `advice` ends the error if they do not.
Shape broadcast_of(const MapValues& data, std::string_view advice = "");

bool is_same_view(const ArrayView& a, const ArrayView& b);

/// `map`, whose code also knows the `types`, and whose errors have another name for the extra code.
void run_map(std::string_view code, const MapValues& data, const MapOptions& options,
             const TypeNames& types, std::string_view extra_code_name);

}  // namespace bifrost::detail
