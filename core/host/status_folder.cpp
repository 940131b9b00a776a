#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <charconv>
#include <csignal>
#include <functional>

namespace bifrost::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view status_prefix = "bifrost-status-";
constexpr const char* shared_root_name = "bifrost";

Descriptor open_folder(int parent, const fs::path& name) {
  return Descriptor(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Nobody can make this path lead elsewhere by renaming a folder above it.
fs::path path_through(const Descriptor& folder) {
  return fmt::format("/proc/self/fd/{}", folder.get());
}

struct stat facts_of(const Descriptor& file) {
  struct stat facts{};
  fstat(file.get(), &facts);
  return facts;
}

// The lock ends with the process, however that ends, and shows across containers.
bool is_held(const ProcessEntry& entry) {
  const Descriptor folder = open_folder(AT_FDCWD, entry.path);
  return folder && flock(folder.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

void remove_leftovers() {
  const std::vector<ProcessEntry> held = held_status_folders();
  const auto remove_if_left = [](const ProcessEntry& entry) {
    if (std::error_code ignored;
        entry.owner == geteuid() && (entry.pid == getpid() || has_ended(entry.pid)))
      fs::remove_all(entry.path, ignored);
  };
  for (const ProcessEntry& entry : process_folders(runtime_folder(), status_prefix)) {
    if (!is_held(entry)) remove_if_left(entry);
  }
  const Descriptor root = open_folder(AT_FDCWD, runtime_folder() / shared_root_name);
  if (!root) return;
  for (const ProcessEntry& entry : process_folders(path_through(root), "")) {
    const auto is_its_status = [&](const ProcessEntry& status) {
      return status.pid == entry.pid && status.owner == entry.owner;
    };
    if (std::ranges::none_of(held, is_its_status)) remove_if_left(entry);
  }
}

}  // namespace

fs::path runtime_folder() {
  const std::string chosen = environment("BIFROST_RUNTIME_DIR");
  return !chosen.empty() ? chosen : access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
}

bool has_ended(int pid) { return kill(pid, 0) != 0 && errno == ESRCH; }

std::vector<ProcessEntry> process_folders(const fs::path& parent, std::string_view prefix) {
  std::vector<ProcessEntry> found;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with(prefix)) continue;
    int pid = 0;
    const char* end = std::from_chars(&name[prefix.size()], &name[name.size()], pid).ptr;
    struct stat facts{};
    if (pid > 0 && (*end == '\0' || (*end == '-' && !prefix.empty())) &&
        lstat(entry->path().c_str(), &facts) == 0 && S_ISDIR(facts.st_mode))
      found.push_back({entry->path(), pid, facts.st_uid});
  }
  std::ranges::sort(found, {},
                    [](const ProcessEntry& each) { return std::tie(each.pid, each.path); });
  return found;
}

std::vector<ProcessEntry> held_status_folders() {
  std::vector<ProcessEntry> found = process_folders(runtime_folder(), status_prefix);
  std::erase_if(found, std::not_fn(is_held));
  return found;
}

std::vector<ProcessEntry> log_folders() {
  return process_folders(runtime_folder() / shared_root_name, "");
}

StatusFolder& StatusFolder::of_process() {
  // Never destroyed, because a log may be a static object too. A forked child starts afresh.
  static std::atomic<StatusFolder*> current = new StatusFolder;
  if (StatusFolder* seen = current; seen->pid_ != getpid()) {
    auto fresh = std::make_unique<StatusFolder>();
    if (current.compare_exchange_strong(seen, fresh.get())) std::ignore = fresh.release();
  }
  return *current;
}

void StatusFolder::open() {
  close();
  remove_leftovers();
  // Nobody can take a random name first, or lock a folder that is still private.
  std::string name =
      fs::absolute(runtime_folder()) / fmt::format("{}{}-XXXXXX", status_prefix, pid_);
  if (mkdtemp(name.data()) == nullptr)
    fail("cannot make a folder in {}: {}", runtime_folder().string(), system_message(errno));
  path_ = name;
  own_ = open_folder(AT_FDCWD, path_);
  if (!own_ || flock(own_.get(), LOCK_EX) != 0 || fchmod(own_.get(), 0755) != 0)
    fail("{}: {}", name, system_message(errno));
  logs_ = open_shared_logs();
  if (logs_) return;
  shared_root_ = Descriptor();
  mkdirat(own_.get(), "logs", 0755);
  logs_ = open_folder(own_.get(), "logs");
  if (!logs_) fail("{}: {}", name, system_message(errno));
}

// Fails where another user has the root, or this process's name in it.
Descriptor StatusFolder::open_shared_logs() {
  const fs::path root = runtime_folder() / shared_root_name;
  const bool is_new = mkdir(root.c_str(), 0700) == 0;
  shared_root_ = open_folder(AT_FDCWD, root);
  if (is_new) fchmod(shared_root_.get(), 01777);
  const std::string name = std::to_string(pid_);
  if (facts_of(shared_root_).st_dev != facts_of(own_).st_dev ||
      mkdirat(shared_root_.get(), name.c_str(), 0755) != 0)
    return Descriptor();
  Descriptor logs = open_folder(shared_root_.get(), name);
  return facts_of(logs).st_uid == geteuid() ? std::move(logs) : Descriptor();
}

void StatusFolder::close() noexcept {
  if (std::error_code ignored; shared_root_ && logs_ && facts_of(logs_).st_nlink > 0)
    fs::remove_all(path_through(shared_root_) / std::to_string(pid_), ignored);
  if (std::error_code ignored; !path_.empty()) fs::remove_all(std::exchange(path_, {}), ignored);
  for (Descriptor* folder : {&logs_, &shared_root_, &own_}) *folder = Descriptor();
}

fs::path StatusFolder::path_of(const std::string& name) const {
  return path_through(name.find('/') == std::string::npos ? own_ : logs_) / name;
}

std::string StatusFolder::claim(const std::string& name) {
  const std::size_t slash = name.rfind('/');
  const std::size_t cut =
      std::min(name.size(), slash == std::string::npos ? name.rfind('.') : slash);
  const std::lock_guard lock(mutex_);
  std::string given = name;
  for (int repeat = 2; !files_.try_emplace(given).second; ++repeat)
    given = fmt::format("{}_{}{}", name.substr(0, cut), repeat, name.substr(cut));
  return given;
}

void StatusFolder::replace(const std::string& name, std::string_view text) const {
  const Descriptor draft(
      openat(own_.get(), "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  errno = ENOSPC;
  if (!draft || ::write(draft.get(), text.data(), text.size()) != std::ssize(text))
    fail("{}: {}", path_.string(), system_message(errno));
  const fs::path path = path_of(name);
  const auto move = [&] { return renameat(own_.get(), "draft", AT_FDCWD, path.c_str()) == 0; };
  if (move()) return;
  for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1))
    mkdirat(logs_.get(), name.substr(0, end).c_str(), 0755);
  if (!move()) fail("{}: {}", name, system_message(errno));
}

void StatusFolder::write(const std::string& name, std::string text) {
  // A forked child must leave its parent's files alone.
  if (pid_ != getpid()) return;
  const std::lock_guard lock(mutex_);
  if (!logs_ || facts_of(own_).st_nlink == 0 || facts_of(logs_).st_nlink == 0) {
    open();
    for (const auto& [each, held] : files_) {
      if (held) replace(each, *held);
    }
  }
  std::optional<std::string>& held = files_.at(name);
  if (held == text) return;
  replace(name, text);
  held = std::move(text);
}

void StatusFolder::release(const std::string& name) noexcept {
  if (pid_ != getpid()) return;
  const std::lock_guard lock(mutex_);
  files_.erase(name);
  if (files_.empty() || !logs_) return close();
  unlink(path_of(name).c_str());
  for (fs::path folder = fs::path(name).parent_path();
       !folder.empty() && unlinkat(logs_.get(), folder.c_str(), AT_REMOVEDIR) == 0;)
    folder = folder.parent_path();
}

}  // namespace bifrost::detail
