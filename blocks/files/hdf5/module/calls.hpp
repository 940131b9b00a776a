// What the calls into HDF5 share.
#pragma once

#include <hdf5.h>

#include <bifrost/blocks/files/hdf5/hdf5_library.hpp>
#include <mutex>
#include <utility>

namespace bifrost::detail::hdf5 {

inline constexpr H5Z_filter_t bitshuffle_filter = 32008;
enum Compression : std::uint8_t { uncompressed = 0, lz4 = 2, zstd = 3 };
inline constexpr Index largest_chunk_nbyte = Index{1} << 30;

/// Ours takes the place of the plug-in.
void register_bitshuffle();
/// The size that its chunks must unpack to on this thread, or 0. HDF5 does not check that.
void expect_chunks_of(Index nbyte);
/// Why it last failed on this thread, which it then forgets.
std::string take_filter_error();

/// Must live around any call: HDF5 may have been built without locks, and prints its errors.
class Turn {
 public:
  Turn();
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

[[noreturn]] void throw_last_error();

template <class Result>
Result checked(Result result) {
  if (result < 0) throw_last_error();
  return result;
}

class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    const Turn turn;
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

using Sizes = std::array<hsize_t, max_rank>;
inline Sizes sizes_of(const Shape& shape) {
  Sizes sizes{};
  std::ranges::copy(shape, sizes.begin());
  return sizes;
}

hid_t native_type(DType dtype);
/// With no lock on the file, which its recorder may hold.
Handle file_access();
/// With a cache for so many chunks of that size.
Handle dataset_access(Index nchunk, Index chunk_nbyte);
/// That part of the dataset, and a dense array of its shape.
std::pair<Handle, Handle> select(hid_t dataset, const Box& box);

Value::Map read_attributes(hid_t object, bool joins_texts);
std::unique_ptr<Dataset> open_dataset(hid_t file, const std::string& path);

std::unique_ptr<File> open_file(const std::string& file);
std::unique_ptr<Writer> create_file(const std::string& file, const NewFile& plan);
std::unique_ptr<Tree> create_tree(const std::string& file);

}  // namespace bifrost::detail::hdf5
