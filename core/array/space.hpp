#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace bifrost {

/// Where memory lives. Without a GPU, all of them are host memory.
enum class Space : std::uint8_t {
  system,
  /// A GPU's memory, which the host cannot read.
  cuda,
  /// Pinned host memory, which a GPU copies to and from at full speed.
  cuda_host,
  /// Memory that moves to whichever side uses it. For arrays, not rings.
  cuda_managed,
};

/// Whether work on arrays in that space is done by a GPU, if there is one.
constexpr bool reaches_gpu(Space space) {
  return space == Space::cuda || space == Space::cuda_managed;
}

std::string_view to_string(Space space);
Space parse_space(std::string_view name);
}  // namespace bifrost
