#include <dlfcn.h>

#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <mutex>

namespace bifrost {
namespace {

std::string_view major_and_minor(std::string_view version) {
  return version.substr(0, version.find('.', version.find('.') + 1));
}

// From the file, because loading it runs its registrations, with whatever layout they assume.
void check_plugin_version(const std::filesystem::path& library) {
  constexpr std::string_view own = BIFROST_VERSION;
  const std::string_view stamp = detail::version_stamp;
  const std::string_view prefix = stamp.substr(0, stamp.size() - own.size());
  constexpr Index largest_nbyte = 1 << 30;
  if (detail::read_whole(library, 4) != "\177ELF")
    detail::fail("it is not a shared library, or cannot be read");
  if (std::error_code ignored; file_size(library, ignored) > largest_nbyte)
    detail::fail("a plug-in may have {}", detail::format_bytes(largest_nbyte));
  const std::string contents = detail::read_whole(library, largest_nbyte);
  if (contents.find(prefix) == std::string::npos)
    detail::fail("it was not built with Bifrost's headers");
  for (auto at = contents.find(prefix); at != std::string::npos;
       at = contents.find(prefix, at + 1)) {
    const std::string_view version = std::string_view(&contents[at + prefix.size()]).substr(0, 32);
    if (major_and_minor(version) != major_and_minor(own))
      detail::fail("it was built for Bifrost {}, but this is {}: build it again", version, own);
  }
}

std::vector<std::string> types_added_by(const std::filesystem::path& library) {
  check_plugin_version(library);
  const std::vector<BlockType> before = block_types();
  const int nother = detail::other_registrations();
  // Never closed: the registry keeps its functions.
  if (dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr)
    detail::fail("it cannot be loaded: {}", dlerror());
  std::vector<std::string> added;
  for (const BlockType& type : block_types()) {
    if (std::ranges::count(before, type.name, &BlockType::name) == 0) added.push_back(type.name);
  }
  if (added.empty() && detail::other_registrations() == nother)
    detail::fail("it adds no block: give each a bf::Registration, with a name of its own");
  return added;
}

}  // namespace

std::atomic<int>& detail::other_registrations() {
  static std::atomic<int> count = 0;
  return count;
}

std::vector<std::string> load_plugin(const std::filesystem::path& library) {
  static std::mutex mutex;
  static std::map<std::filesystem::path, std::vector<std::string>> loaded;
  return detail::concerning(library.string(), [&] {
    std::error_code error;
    const std::filesystem::path file = canonical(library, error);
    if (error) detail::fail("{}", error.message());
    if (!is_regular_file(file, error)) detail::fail("it is not a file");
    const std::lock_guard lock(mutex);
    if (!loaded.contains(file)) loaded.emplace(file, types_added_by(file));
    return loaded.at(file);
  });
}

}  // namespace bifrost
