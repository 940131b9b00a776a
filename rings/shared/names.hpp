#pragma once

#include <sys/types.h>

#include <bifrost/core/host/descriptor.hpp>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// A shared ring's name is a socket in the runtime folder, whose mode says who may attach.
namespace bifrost::detail::shared {

void check_ring_name(const std::string& name);
/// An empty name means this process's.
uid_t user_called(const std::string& name);

struct Admission {
  /// From the text of `SharedRingOptions::access`.
  explicit Admission(const std::string& access);

  mode_t mode = 0600;
  std::optional<gid_t> group;
};

/// Holds a name. One that a killed process has left behind is taken over.
class Listener {
 public:
  Listener(const std::string& name, const Admission& admission);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  int descriptor() const { return socket_.get(); }

 private:
  std::filesystem::path path_;
  Descriptor socket_;
  ino_t inode_ = 0;
  int pid_ = getpid();
};

/// Empty if nobody offers that name. Throws if it is not for us.
Descriptor connect_to_ring(uid_t owner, const std::string& name);
/// Those that are offered now.
std::vector<std::string> ring_names(uid_t owner);

}  // namespace bifrost::detail::shared
