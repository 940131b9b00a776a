#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/unix_socket.hpp>
#include <bifrost/rings/shared/names.hpp>

namespace bifrost::detail::shared {
namespace {

constexpr std::size_t longest_name = 60;

std::string prefix_of(uid_t owner) { return fmt::format("bifrost-ring-{}-", owner); }

std::filesystem::path path_of(uid_t owner, const std::string& name) {
  return runtime_folder() / (prefix_of(owner) + name);
}

template <class Entry, class Id>
Id id_called(const std::string& name, const char* kind,
             int (*look_up)(const char*, Entry*, char*, std::size_t, Entry**), Id Entry::* id) {
  std::vector<char> room(1 << 20);
  Entry entry{};
  Entry* found = nullptr;
  if (look_up(name.c_str(), &entry, room.data(), room.size(), &found) == 0 && found != nullptr)
    return entry.*id;
  const std::int64_t number = parse_integer(name).value_or(-1);
  if (number < 0 || number >= std::numeric_limits<Id>::max())
    fail("there is no {} '{}'", kind, name);
  return static_cast<Id>(number);
}

}  // namespace

void check_ring_name(const std::string& name) {
  const auto is_allowed = [](char c) {
    return (c > 0 && std::isalnum(c) != 0) || c == '.' || c == '-' || c == '_';
  };
  if (name.empty() || name.size() > longest_name || !std::ranges::all_of(name, is_allowed))
    fail("'{}' is no name for a shared ring: use 1 to {} letters, digits, dots, dashes and _", name,
         longest_name);
}

uid_t user_called(const std::string& name) {
  return name.empty() ? geteuid() : id_called(name, "user", getpwnam_r, &passwd::pw_uid);
}

Admission::Admission(const std::string& access) {
  constexpr std::string_view named_group = "group:";
  if (access == "owner") return;
  mode = access == "all" ? 0666 : 0660;
  if (access == "group") group = getegid();
  if (access.starts_with(named_group)) {
    group = id_called(std::string(trim(std::string_view(access).substr(named_group.size()))),
                      "group", getgrnam_r, &group::gr_gid);
  }
  if (!group && access != "all")
    fail("access is '{}', but must be owner, group, group:NAME or all", access);
}

Listener::Listener(const std::string& name, const Admission& admission)
    : path_(std::filesystem::absolute(path_of(geteuid(), name))),
      socket_(unix_socket(SOCK_NONBLOCK)) {
  if (const Descriptor other = connect_to_ring(geteuid(), name))
    fail("process {} already shares a ring called '{}'", peer_of(other).pid, name);
  struct stat facts{};
  if (lstat(path_.c_str(), &facts) == 0 && S_ISSOCK(facts.st_mode)) unlink(path_.c_str());
  // The file takes the socket's mode, so it is never more open than was asked.
  const bool is_bound = fchmod(socket_.get(), 0600) == 0 &&
                        bind(socket_.get(), SocketName(path_).get(), SocketName::size) == 0;
  if (!is_bound || listen(socket_.get(), SOMAXCONN) != 0 || lstat(path_.c_str(), &facts) != 0)
    fail("cannot make {}: {}", path_.string(), system_message(errno));
  inode_ = facts.st_ino;
  if ((admission.group && lchown(path_.c_str(), -1, *admission.group) != 0) ||
      chmod(path_.c_str(), admission.mode) != 0) {
    const int code = errno;
    unlink(path_.c_str());
    fail("cannot open {} to that group: {}", path_.string(), system_message(code));
  }
}

Listener::~Listener() {
  if (struct stat facts{};
      pid_ == getpid() && lstat(path_.c_str(), &facts) == 0 && facts.st_ino == inode_)
    unlink(path_.c_str());
}

Descriptor connect_to_ring(uid_t owner, const std::string& name) {
  const std::filesystem::path path = path_of(owner, name);
  Descriptor result = unix_socket(SOCK_NONBLOCK);
  if (connect(result.get(), SocketName(path).get(), SocketName::size) != 0) {
    if (errno == EACCES)
      fail("the ring '{}' is not open to this user: its owner can set access", name);
    if (errno == EAGAIN) fail("the process that shares the ring '{}' does not answer", name);
    return Descriptor();
  }
  const ucred peer = peer_of(result);
  if (peer.uid != owner) fail("{} was made by user {}, not {}", path.string(), peer.uid, owner);
  // A child that it forked may hold the socket after it has gone.
  return peer.pid > 0 && has_ended(peer.pid) ? Descriptor() : std::move(result);
}

std::vector<std::string> ring_names(uid_t owner) {
  namespace fs = std::filesystem;
  const std::string prefix = prefix_of(owner);
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(runtime_folder(), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string file = entry->path().filename().string();
    if (file.starts_with(prefix) && file.size() <= prefix.size() + longest_name &&
        connect(unix_socket(SOCK_NONBLOCK).get(), SocketName(entry->path()).get(),
                SocketName::size) == 0)
      names.push_back(file.substr(prefix.size()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace bifrost::detail::shared
