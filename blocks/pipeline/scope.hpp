#pragma once

#include <bifrost/core/array/shape.hpp>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

namespace bifrost {

/// One core, or several.
struct Cores {
  std::vector<int> numbers;

  Cores() = default;
  Cores(int core) : numbers{core} {}
  Cores(std::initializer_list<int> cores) : numbers(cores) {}
  Cores(std::vector<int> cores) : numbers(std::move(cores)) {}
  bool operator==(const Cores&) const = default;
};

/// How blocks are run. What a block leaves unset, it takes from the enclosing scope.
struct Scope {
  /// A block's name, or for a scope a prefix to the names of its blocks.
  std::string name{};
  /// Frames per call. The default is the input header's.
  std::optional<Index> gulp_nframe{};
  /// The size of the input ring in frames, or else in gulps.
  std::optional<Index> buffer_nframe{};
  std::optional<Index> buffer_factor{};
  /// Where the block's thread and workers run, and near which its output ring is placed.
  Cores core{};
  /// Which GPU does its work and holds its output ring. The default is that of the first input.
  std::optional<int> gpu{};
  /// False gives the block a thread of its own and its plain kernel.
  std::optional<bool> fuse{};
  /// False lets the writer overrun the block.
  std::optional<bool> guarantee{};
  /// The least size of the input ring, for streams whose frames are not known in advance.
  std::optional<Index> buffer_nbyte{};
  /// Filled in by the compiler, for error messages.
  std::source_location added_at = std::source_location::current();
};

}  // namespace bifrost
