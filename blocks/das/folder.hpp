#pragma once

#include <bifrost/blocks/das/chunks.hpp>
#include <chrono>

namespace bifrost::das {

/// Finds the files of samples in the input, each once for as long as it stays as it is.
class InputFolder {
 public:
  InputFolder(std::filesystem::path input, const ChunkReader& reader)
      : input_(std::move(input)), reader_(reader) {}

  /// Those that are there, with numbers in their names in rising order.
  std::vector<std::filesystem::path> list() const;

  /// Those that have not been given as they now are. If `waits`, one that may still be being
  /// written is held back.
  std::vector<std::filesystem::path> take_new(bool waits);
  /// Whether the last of those calls held any back.
  bool has_unsettled() const { return has_unsettled_; }

 private:
  struct Sighting {
    std::uintmax_t size = 0;
    std::filesystem::file_time_type changed_at{};
    std::chrono::steady_clock::time_point since{};
    bool is_taken = false;
  };

  std::filesystem::path input_;
  const ChunkReader& reader_;
  std::map<std::filesystem::path, Sighting> seen_;
  bool has_unsettled_ = false;
};

}  // namespace bifrost::das
