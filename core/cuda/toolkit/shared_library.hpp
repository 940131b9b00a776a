#pragma once

#include <string>
#include <vector>

namespace bifrost::detail::cuda {

/// One of NVIDIA's libraries, loaded for the life of the process.
class SharedLibrary {
 public:
  /// The first of `names` that is on the loader's path or in a toolkit's folder. If there is none,
  /// the error is `absence`. It loads libraries whose names start with `companion` by itself, and
  /// would look for them only on the loader's path.
  SharedLibrary(const std::vector<std::string>& names, const std::string& absence,
                std::string_view companion = {});

  void* symbol(const char* name) const;
  std::string path() const;

 private:
  void* handle_ = nullptr;
};

}  // namespace bifrost::detail::cuda

#define BIFROST_SPELLING(name) #name

/// Declares a member that calls the function of that name in `library_`. Many of the names are
/// macros for numbered versions, which is why they are expanded before they are spelled.
#define BIFROST_IMPORT(name) \
  decltype(&::name) name =   \
      reinterpret_cast<decltype(&::name)>(library_.symbol(BIFROST_SPELLING(name)))
