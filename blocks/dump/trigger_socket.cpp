
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <bifrost/blocks/dump/trigger_socket.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/unix_socket.hpp>
#include <csignal>
#include <list>

namespace bifrost::detail::dump {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = "bifrost-trigger-";
constexpr std::size_t longest_request = 1 << 16;
constexpr std::size_t most_clients = 64;

Descriptor connect_to(const fs::path& folder) {
  Descriptor result = unix_socket(0);
  return connect(result.get(), SocketName(folder / "socket").get(), SocketName::size) == 0
             ? std::move(result)
             : Descriptor();
}

// A peer that has gone, or that does not read, holds nobody up for long.
void send_message(const Descriptor& socket, const Value::Map& message) {
  const timeval limit{1, 0};
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  const std::string line = Value(message).to_json() + "\n";
  send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

std::vector<ProcessEntry> own_trigger_folders() {
  std::vector<ProcessEntry> found = process_folders(runtime_folder(), folder_prefix);
  std::erase_if(found, [](const ProcessEntry& entry) { return entry.owner != geteuid(); });
  return found;
}

void remove_folder(const fs::path& folder) {
  unlink((folder / "socket").c_str());
  rmdir(folder.c_str());
}

}  // namespace

struct TriggerServer::Client {
  std::shared_ptr<Descriptor> socket;
  std::string text{};
};

TriggerServer::TriggerServer(Dump& dump)
    : dump_(dump), listener_(unix_socket(SOCK_NONBLOCK)), wakeup_(eventfd(0, EFD_CLOEXEC)) {
  for (const ProcessEntry& entry : own_trigger_folders()) {
    if (has_ended(entry.pid) && !connect_to(entry.path)) remove_folder(entry.path);
  }
  // Nobody can take a random name first.
  std::string name = runtime_folder() / fmt::format("{}{}-XXXXXX", folder_prefix, getpid());
  if (mkdtemp(name.data()) != nullptr) folder_ = name;
  if (folder_.empty() || !wakeup_ ||
      bind(listener_.get(), SocketName(folder_ / "socket").get(), SocketName::size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    const int code = errno;
    if (!folder_.empty()) remove_folder(folder_);
    fail("cannot listen for triggers in {}: {}; set BIFROST_RUNTIME_DIR", runtime_folder().string(),
         system_message(code));
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { serve(stop); });
}

TriggerServer::~TriggerServer() {
  remove_folder(folder_);
  thread_.request_stop();
  eventfd_write(wakeup_.get(), 1);
}

void TriggerServer::serve(const std::stop_token& stop) {
  std::list<Client> clients;
  while (!stop.stop_requested()) {
    std::vector<pollfd> waits{{wakeup_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (const Client& client : clients) waits.push_back({client.socket->get(), POLLIN, 0});
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    auto wait = waits.begin() + 2;
    clients.remove_if([&](Client& client) { return wait++->revents != 0 && !hear(client); });
    if (waits[1].revents == 0) continue;

    Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    // Out of descriptors, the listener would stay ready for ever.
    if (!socket) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (!socket || peer_of(socket).uid != geteuid()) continue;
    send_message(socket, {{"block", dump_.name()}});
    if (clients.size() == most_clients) clients.pop_front();
    clients.push_back({std::make_shared<Descriptor>(std::move(socket))});
  }
}

bool TriggerServer::hear(Client& client) {
  std::array<char, 4096> buffer{};
  const ssize_t count = recv(client.socket->get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count <= 0) return false;
  client.text.append(buffer.data(), count);
  const std::size_t end = client.text.find('\n');
  if (end == std::string::npos && client.text.size() <= longest_request) return true;
  const auto reply = [socket = client.socket](const DumpAnswer& answer) {
    send_message(*socket, answer.to_map());
  };
  try {
    if (end > longest_request) fail("a request may have {} bytes", longest_request);
    dump_.request(DumpRequest::from_map(Value::from_json(client.text.substr(0, end)).as_map()),
                  reply);
  } catch (const std::exception& error) {
    reply({.error = error.what()});
  }
  return false;
}

Value::Map Trigger::read_message() {
  std::string line;
  for (char c = 0; c != '\n'; line += c) {
    ssize_t count = 0;
    while ((count = recv(socket_.get(), &c, 1, 0)) < 0 && errno == EINTR) {
    }
    if (count <= 0) fail("the process ended without an answer");
  }
  return Value::from_json(line).as_map();
}

Value::Map Trigger::answer() { return read_message(); }

std::vector<Trigger> Trigger::send(int pid, const std::string& block, const DumpRequest& request) {
  std::vector<Trigger> sent;
  std::vector<std::string> names;
  for (const ProcessEntry& entry : own_trigger_folders()) {
    if (entry.pid != pid) continue;
    Trigger trigger(connect_to(entry.path));
    if (!trigger.socket_) continue;
    names.push_back(trigger.block_ = find(trigger.read_message(), "block").as_text());
    if (!block.empty() && trigger.block_ != block) continue;
    send_message(trigger.socket_, request.to_map());
    sent.push_back(std::move(trigger));
  }
  if (!sent.empty()) return sent;
  if (has_ended(pid)) fail("there is no process {}", pid);
  if (names.empty()) fail("process {} has no dump block that listens, or is another user's", pid);
  fail("process {} has no dump block '{}'{}", pid, block, suggestion(block, names));
}

}  // namespace bifrost::detail::dump
