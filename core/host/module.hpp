#pragma once

#include <string_view>

namespace bifrost::detail {

/// A part of the library that needs a heavy dependency, and so is built apart and loaded at its
/// first use. Its sources are in a folder called `module`.
struct Module {
  std::string_view name;
  std::string_view library;
  std::string_view debian_package;
};

/// The table of functions that the module exports. Throws, naming the package, if it is missing.
const void* load_module(const Module& module);

}  // namespace bifrost::detail

/// Each module defines it.
extern "C" [[gnu::visibility("default")]] const void* bifrost_module_table();
