#pragma once

#include <bifrost/blocks/dump/dump.hpp>
#include <filesystem>

namespace bifrost::detail::dump {

/// The JSON file that tells of one dump. Creating it claims the name of the dump's other files.
class Record {
 public:
  /// Whatever `name` holds, the files lie in `folder` and replace nothing there.
  Record(const std::filesystem::path& folder, std::string_view name, std::string_view extension,
         const DumpRequest& request);

  const std::filesystem::path& path() const { return path_; }
  /// For the next of the dump's files.
  std::filesystem::path next_data_path();
  void complete(const DumpAnswer& answer);

 private:
  std::filesystem::path stem_;
  std::filesystem::path path_;
  std::string extension_;
  Value::Map contents_;
  int nfile_ = 0;
};

}  // namespace bifrost::detail::dump
