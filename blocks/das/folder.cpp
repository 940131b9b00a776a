#include <bifrost/blocks/das/folder.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::das {

std::vector<std::filesystem::path> InputFolder::list() const {
  std::error_code error;
  if (!is_directory(input_, error) && !error) return {input_};
  std::vector<std::filesystem::path> files;
  for (std::filesystem::directory_iterator entry(input_, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (reader_.is_input(entry->path()) && !entry->is_directory(ignored))
      files.push_back(entry->path());
  }
  if (error) detail::fail("{}: {}", input_.string(), error.message());
  const auto order = [](const std::filesystem::path& file) {
    std::string name = file.filename();
    const std::size_t ndigit = name.find_first_not_of("0123456789");
    return std::pair(ndigit, std::move(name));
  };
  std::ranges::sort(files, {}, order);
  return files;
}

std::vector<std::filesystem::path> InputFolder::take_new(bool waits) {
  constexpr std::chrono::seconds settling_time(1);
  const auto now = std::chrono::steady_clock::now();
  std::vector<std::filesystem::path> taken;
  // What has been removed is forgotten.
  auto before = std::exchange(seen_, {});
  has_unsettled_ = false;
  for (const std::filesystem::path& file : list()) {
    std::error_code ignored;
    const Sighting current{file_size(file, ignored), last_write_time(file, ignored), now};
    Sighting& sighting = seen_[file] = before.try_emplace(file, current).first->second;
    if (sighting.size != current.size || sighting.changed_at != current.changed_at)
      sighting = current;
    if (sighting.is_taken) continue;
    sighting.is_taken = !waits || now - sighting.since >= settling_time;
    has_unsettled_ |= !sighting.is_taken;
    if (sighting.is_taken) taken.push_back(file);
  }
  return taken;
}

}  // namespace bifrost::das
