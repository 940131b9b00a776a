#include <dlfcn.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/module.hpp>
#include <bifrost/core/host/version.hpp>
#include <filesystem>

namespace bifrost::detail {
namespace {

// Found at the start, while a relative name still holds.
const std::filesystem::path modules_folder = [] {
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&load_module), &own);
  std::error_code absent;
  return std::filesystem::canonical(own.dli_fname == nullptr ? "" : own.dli_fname, absent)
             .parent_path() /
         "bifrost-" BIFROST_VERSION;
}();

}  // namespace

const void* load_module(const Module& module) {
  const std::filesystem::path path = modules_folder / fmt::format("{}.so", module.name);
  if (std::error_code absent; !std::filesystem::exists(path, absent)) {
    fail("this needs {}, which the build left out: install {} and build again", module.library,
         module.debian_package);
  }
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* table = handle == nullptr ? nullptr : dlsym(handle, "bifrost_module_table");
  if (table == nullptr)
    fail("cannot load {}: {}; install {}", module.library, dlerror(), module.debian_package);
  return reinterpret_cast<const void* (*)()>(table)();
}

}  // namespace bifrost::detail
