#pragma once

#include <bifrost/blocks/pipeline/status.hpp>
#include <filesystem>

namespace bifrost::detail {

/// Ties a pipeline to those of other processes, with which it stops, fails and ends.
class Partner {
 public:
  virtual ~Partner() = default;

  /// Called every few milliseconds by the thread in `run`. Returns whether the run may end.
  virtual bool look(bool have_blocks_finished) = 0;

  // These are called from any thread, under the graph's mutex.
  virtual void note_output(const std::filesystem::path& file) = 0;
  virtual RankStatus place() const = 0;
};

}  // namespace bifrost::detail
