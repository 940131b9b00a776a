#pragma once

#include <bifrost/core/host/descriptor.hpp>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

// Where a process leaves its status for the monitors. docs/monitors.md gives the layout.
namespace bifrost::detail {

/// Where processes meet: BIFROST_RUNTIME_DIR, or else /dev/shm.
std::filesystem::path runtime_folder();

bool has_ended(int pid);

/// An entry of a folder whose name has a process id in it.
struct ProcessEntry {
  std::filesystem::path path;
  int pid = 0;
  uid_t owner = 0;
};
/// The folders in `parent` called `prefix`, a process id, and then nothing or a dash and more.
std::vector<ProcessEntry> process_folders(const std::filesystem::path& parent,
                                          std::string_view prefix);

/// The status folders, of all users, that a process still holds.
std::vector<ProcessEntry> held_status_folders();
/// The folders of process logs, of processes that may well have ended.
std::vector<ProcessEntry> log_folders();

/// This process's files. Each is replaced in one step, and the folders go with the last of them.
class StatusFolder {
 public:
  static StatusFolder& of_process();

  /// A name with a slash is a process log, and any other lies in the status folder. One that is
  /// taken gets _2, _3 and so on before its last slash or its extension. Returns the name given.
  std::string claim(const std::string& name);
  /// Throws if the file cannot be written.
  void write(const std::string& name, std::string text);
  void release(const std::string& name) noexcept;

 private:
  void open();
  Descriptor open_shared_logs();
  void close() noexcept;
  std::filesystem::path path_of(const std::string& name) const;
  void replace(const std::string& name, std::string_view text) const;

  int pid_ = getpid();
  std::mutex mutex_;
  /// With what each holds, so that all can be put back if someone clears the folder.
  std::map<std::string, std::optional<std::string>> files_;
  std::filesystem::path path_;
  Descriptor own_;
  Descriptor shared_root_;
  Descriptor logs_;
};

}  // namespace bifrost::detail
