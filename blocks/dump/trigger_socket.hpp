#pragma once

#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/core/host/descriptor.hpp>
#include <filesystem>
#include <thread>

// How another process reaches a dump block: one line of JSON each way, over a socket in a folder
// that only this user can enter.

namespace bifrost::detail::dump {

class TriggerServer {
 public:
  explicit TriggerServer(Dump& dump);
  ~TriggerServer();
  TriggerServer(const TriggerServer&) = delete;
  TriggerServer& operator=(const TriggerServer&) = delete;

 private:
  struct Client;

  void serve(const std::stop_token& stop);
  /// Returns whether more is to be read from it.
  bool hear(Client& client);

  Dump& dump_;
  std::filesystem::path folder_;
  Descriptor listener_;
  Descriptor wakeup_;
  std::jthread thread_;
};

/// A request that has been handed to a dump block of another process.
class Trigger {
 public:
  /// To each of its dump blocks, or to the one of that name. Throws if there is none.
  static std::vector<Trigger> send(int pid, const std::string& block, const DumpRequest& request);

  const std::string& block() const { return block_; }
  /// Waits for the answer. Throws if the process ends first.
  Value::Map answer();

 private:
  explicit Trigger(Descriptor socket) : socket_(std::move(socket)) {}
  Value::Map read_message();

  Descriptor socket_;
  std::string block_;
};

}  // namespace bifrost::detail::dump
