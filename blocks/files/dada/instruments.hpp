#pragma once

#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/files.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>

namespace bifrost::detail::dada {

/// What the standard keys say, with the habits of the instrument that they name.
struct Description {
  /// Its frame axis has no scale yet. A frame is one sample, or a heap of several.
  Header header;
  StoredArray stored;
  std::optional<Rational> start;
  Rational frame_seconds;
};

Description describe(const TextKeys& keys, const ReadOptions& options, const std::string& file);

}  // namespace bifrost::detail::dada
