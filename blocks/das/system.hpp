#pragma once

#include <bifrost/core/header/value.hpp>
#include <filesystem>
#include <optional>

namespace bifrost::das {

/// distpy's system configuration. Its relative paths start from its own folder.
struct System {
  explicit System(const std::filesystem::path& file);

  /// A folder, or one file.
  std::filesystem::path input;
  std::filesystem::path out_directory;
  std::filesystem::path graph;
  std::optional<double> sample_rate;
  /// These two are empty if there is none.
  std::filesystem::path depths;
  std::filesystem::path times;
  /// How long the chunks are that recordings are cut into.
  double chunk_seconds = 1;
};

/// A file that holds one JSON object.
Value::Map read_object(const std::filesystem::path& file);

/// Warns of each key that is not known, but is nearly one that is or, if `heeds_numbers`, holds a
/// number. Others are ignored, as in distpy.
void warn_of_stray_keys(const std::string& subject, const Value::Map& given,
                        const std::vector<std::string>& known, bool heeds_numbers);

}  // namespace bifrost::das
