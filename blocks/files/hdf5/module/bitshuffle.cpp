// The filter's values are two of version, the bytes of an element, the elements of a block, and the
// compression. A compressed chunk starts with its size and that of a block, in 8 and 4 big-endian
// bytes, and each block with its compressed size in 4. Up to 7 last elements are left as they are.
#include <lz4.h>
#include <zstd.h>

#include <bifrost/blocks/files/hdf5/bit_planes.hpp>
#include <bifrost/blocks/files/hdf5/module/calls.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bit>
#include <cstring>
#include <span>

namespace bifrost::detail::hdf5 {
namespace {

constexpr Index usual_block_nbyte = 8192;
constexpr Index chunk_header_nbyte = 12;

thread_local std::string filter_error;
thread_local Index expected_nbyte = 0;

using Bytes = std::span<const std::byte>;

struct Free {
  void operator()(std::byte* memory) const { H5free_memory(memory); }
};

struct Chunk {
  explicit Chunk(Index room)
      : memory(static_cast<std::byte*>(H5allocate_memory(room, false))), capacity(room) {
    if (!memory) fail("there is no memory for a chunk of {} bytes", room);
  }
  std::byte* end() const { return memory.get() + size; }
  void append(Bytes bytes) { size += std::ranges::copy(bytes, end()).in - bytes.begin(); }
  void append_number(Index number, int nbyte) {
    for (int i = nbyte - 1; i >= 0; --i, ++size) *end() = static_cast<std::byte>(number >> (8 * i));
  }

  std::unique_ptr<std::byte, Free> memory;
  Index capacity;
  Index size = 0;
};

Bytes take(Bytes& bytes, Index count) {
  if (count < 0 || count > std::ssize(bytes)) fail("a compressed chunk is damaged: it ends early");
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

Index take_number(Bytes& bytes, int nbyte) {
  std::uint64_t number = 0;
  for (const std::byte byte : take(bytes, nbyte))
    number = number << 8 | std::to_integer<unsigned>(byte);
  return static_cast<Index>(number);
}

class Codec {
 public:
  explicit Codec(std::span<const unsigned> values) {
    const auto value = [&](std::size_t i) { return i < values.size() ? values[i] : 0; };
    size_ = value(2);
    block_nbyte_ = value(3) == 0 ? usual_block_nbyte : value(3) * size_;
    compression_ = value(4);
    if (size_ > 8 || !std::has_single_bit(value(2)))
      fail("bitshuffle of {}-byte elements is not read", size_);
    if (compression_ != uncompressed && compression_ != lz4 && compression_ != zstd)
      fail("bitshuffle with compression {} is not read: only LZ4 and Zstandard are", compression_);
  }

  Chunk decode(Bytes in) {
    Index nbyte = std::ssize(in);
    if (compression_ != uncompressed) {
      nbyte = take_number(in, 8);
      if (const Index stated = take_number(in, 4); stated > 0) block_nbyte_ = stated;
    }
    // Each block takes at least 5 bytes.
    if (nbyte < 1 || nbyte > largest_chunk_nbyte || nbyte / block_nbyte_ > std::ssize(in) ||
        (expected_nbyte > 0 && nbyte != expected_nbyte))
      fail("a compressed chunk is damaged: it claims {} bytes", nbyte);
    Chunk out(nbyte);
    for_each_block(nbyte, [&](Index count, std::byte* spare) {
      const std::byte* planes =
          compression_ == uncompressed ? take(in, count).data() : expand(in, count, spare);
      from_bit_planes(planes, size_, count / size_, out.end());
      out.size += count;
    });
    out.append(take(in, nbyte - out.size));
    return out;
  }

  Chunk encode(Bytes in) const {
    const Index nbyte = std::ssize(in);
    const auto most = static_cast<Index>(ZSTD_compressBound(block_nbyte_));
    Chunk out(chunk_header_nbyte + (nbyte / block_nbyte_ + 2) * (4 + most));
    if (compression_ != uncompressed) {
      out.append_number(nbyte, 8);
      out.append_number(block_nbyte_, 4);
    }
    for_each_block(nbyte, [&](Index count, std::byte* planes) {
      to_bit_planes(take(in, count).data(), size_, count / size_, planes);
      if (compression_ == uncompressed) return out.append({planes, planes + count});
      const Index packed =
          compression_ == lz4
              ? LZ4_compress_default(reinterpret_cast<const char*>(planes),
                                     reinterpret_cast<char*>(out.end() + 4),
                                     static_cast<int>(count), static_cast<int>(most))
              : static_cast<Index>(
                    ZSTD_compress(out.end() + 4, most, planes, count, ZSTD_CLEVEL_DEFAULT));
      if (packed <= 0) fail("a block could not be compressed");
      out.append_number(packed, 4);
      out.size += packed;
    });
    out.append(in);
    return out;
  }

 private:
  template <class Visit>
  void for_each_block(Index nbyte, const Visit& visit) const {
    if (block_nbyte_ % (8 * size_) != 0)
      fail("a compressed chunk is damaged: its blocks have {} bytes", block_nbyte_);
    const Index shuffled = nbyte - nbyte % (8 * size_);
    Scratch scratch;
    std::byte* spare = scratch.bytes(std::min(block_nbyte_, nbyte));
    for (Index done = 0; done < shuffled; done += block_nbyte_)
      visit(std::min(block_nbyte_, shuffled - done), spare);
  }

  const std::byte* expand(Bytes& in, Index nbyte, std::byte* into) const {
    const Bytes packed = take(in, take_number(in, 4));
    const Index got =
        compression_ == lz4
            ? LZ4_decompress_safe(reinterpret_cast<const char*>(packed.data()),
                                  reinterpret_cast<char*>(into), static_cast<int>(packed.size()),
                                  static_cast<int>(nbyte))
            : static_cast<Index>(ZSTD_decompress(into, nbyte, packed.data(), packed.size()));
    if (got != nbyte) fail("a compressed chunk is damaged: a block does not unpack");
    return into;
  }

  Index size_;
  Index block_nbyte_;
  unsigned compression_;
};

std::size_t run_filter(unsigned flags, std::size_t nvalue, const unsigned* values,
                       std::size_t nbyte, std::size_t* capacity, void** memory) try {
  Codec codec({values, nvalue});
  const Bytes in(static_cast<const std::byte*>(*memory), nbyte);
  Chunk out = (flags & H5Z_FLAG_REVERSE) != 0 ? codec.decode(in) : codec.encode(in);
  H5free_memory(std::exchange(*memory, out.memory.release()));
  *capacity = out.capacity;
  return out.size;
} catch (const std::exception& error) {
  filter_error = error.what();
  return 0;
}

// Whoever makes a dataset gives the values from the block on, as the plug-in expects.
herr_t complete_values(hid_t creation, hid_t type, hid_t /*space*/) {
  std::array<unsigned, 8> values{0, 5, static_cast<unsigned>(H5Tget_size(type))};
  unsigned flags = 0;
  std::size_t ngiven = values.size() - 3;
  if (H5Pget_filter_by_id2(creation, bitshuffle_filter, &flags, &ngiven, &values[3], 0, nullptr,
                           nullptr) < 0)
    return -1;
  return H5Pmodify_filter(creation, bitshuffle_filter, flags, std::min(values.size(), 3 + ngiven),
                          values.data());
}

}  // namespace

void expect_chunks_of(Index nbyte) { expected_nbyte = nbyte; }

std::string take_filter_error() { return std::exchange(filter_error, {}); }

void register_bitshuffle() {
  const H5Z_class2_t filter{H5Z_CLASS_T_VERS, bitshuffle_filter, 1,         1, "bitshuffle",
                            nullptr,          complete_values,   run_filter};
  checked(H5Zregister(&filter));
}

}  // namespace bifrost::detail::hdf5
