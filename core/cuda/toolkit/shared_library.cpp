#include <dlfcn.h>
#include <link.h>

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/cuda/toolkit/shared_library.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::cuda {

namespace {

namespace fs = std::filesystem;

void load_beside(const fs::path& library, std::string_view prefix) {
  std::error_code absent;
  if (prefix.empty() || !library.has_parent_path() || !fs::exists(library, absent)) return;
  for (const fs::directory_entry& file : fs::directory_iterator(library.parent_path(), absent)) {
    if (file.path().filename().string().starts_with(prefix))
      dlopen(file.path().c_str(), RTLD_LAZY | RTLD_LOCAL);
  }
}

}  // namespace

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, const std::string& absence,
                             std::string_view companion) {
  std::vector<std::string> folders{""};
  const std::string home = environment("CUDA_HOME");
  for (const std::string& toolkit :
       home.empty() ? std::vector<std::string>{BIFROST_CUDA_HOME, "/usr/local/cuda"}
                    : std::vector{home}) {
    folders.push_back(toolkit + "/lib64/");
    folders.push_back(toolkit + "/lib/");
  }
  std::string damage;
  for (const std::string& name : names) {
    for (const std::string& folder : folders) {
      load_beside(folder + name, companion);
      handle_ = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      const std::string cause = dlerror();
      const bool absent =
          cause.starts_with(folder + name) && cause.ends_with(system_message(ENOENT));
      if (!absent && damage.empty()) damage = cause;
    }
  }
  if (!damage.empty()) fail("{} cannot be loaded: {}", names.front(), damage);
  throw Absent(absence);
}

void* SharedLibrary::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) fail("{} is too old: it lacks {}", path(), name);
  return found;
}

std::string SharedLibrary::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

}  // namespace bifrost::detail::cuda
