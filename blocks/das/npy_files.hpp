#pragma once

#include <bifrost/core/array/array.hpp>
#include <filesystem>

namespace bifrost::detail {
class InputFile;
struct StoredArray;
}  // namespace bifrost::detail

namespace bifrost::das {

/// How the array lies in the file, and its shape. Throws unless all of it is there.
std::pair<detail::StoredArray, Shape> locate_npy(const detail::InputFile& file);

Array load_npy(const std::filesystem::path& path);

/// The array is dense, and on the host. The file appears whole or not at all.
void save_npy(const std::filesystem::path& path, const ArrayView& array);

}  // namespace bifrost::das
