#pragma once

#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>

// How we put a stream into DADA, for a file or a buffer, and know it again.
namespace bifrost::detail::dada {

struct Encoding {
  /// The stream's axes, from the slowest in the data to the fastest.
  Shape order;
  /// The last is `own_header_key`.
  KeyList keys;
};

/// `order` is empty, "TFP" or "TPF".
Encoding encoding_of(const Header& input, DType stored_type, const std::string& order);

/// Not padded.
std::string header_text(const KeyList& keys, Index header_nbyte, std::optional<Index> file_nbyte);

struct OwnHeader {
  Header header;
  StoredArray stored;
};

/// Nothing if the keys have none, or if the standard ones no longer agree with it.
std::optional<OwnHeader> own_header_in(const TextKeys& keys, const std::string& name);

}  // namespace bifrost::detail::dada
