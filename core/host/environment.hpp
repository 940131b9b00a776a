#pragma once

#include <filesystem>
#include <string>

namespace bifrost::detail {

/// Empty if the variable is not set.
std::string environment(const char* name);

/// Where results that only save time are kept. Empty if there is no such place.
std::filesystem::path cache_folder();

/// The value on the first line of a /proc file that starts with `key`, or an empty string.
std::string proc_value(const std::filesystem::path& file, std::string_view key);

}  // namespace bifrost::detail
