#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/array/array.hpp>
#include <bifrost/core/host/function_ref.hpp>

namespace bifrost::detail {

/// How an array lies in a file.
struct StoredArray {
  DType dtype{};
  /// Of the first element, in bytes.
  Index offset = 0;
  /// In elements.
  Shape strides{};
  bool low_bits_first = false;
  bool big_endian = false;

  /// Reads the elements from `begin` on into `out`, which may have any strides and a wider type.
  template <class File>
  void read(const File& file, const Shape& begin, const ArrayView& out) const {
    read_from([&](Index first, Index nbyte, std::byte* into) { file.read(first, nbyte, into); },
              begin, out);
  }

  using ReadBytes = FunctionRef<void(Index first, Index nbyte, std::byte* into)>;
  void read_from(ReadBytes read_bytes, const Shape& begin, const ArrayView& out) const;
};

}  // namespace bifrost::detail
