#pragma once

#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/header.hpp>
#include <cstddef>
#include <vector>

// The voltages that offset-binary codes stand for. From 3 bits up, noise that was sampled at the
// right gain has a deviation of about 1.

namespace bifrost::detail::vdif {

/// The bits of a stream's codes, or of those that its levels came from.
int code_nbit_of(const Header& header);

float level_of(Index code, int nbit);
/// For 3 to 8 bits: the codes to a unit of voltage, and the code that stands for none.
double codes_per_level(int nbit);
double zero_code(int nbit);

/// How many real components a word of 32 bits holds. No sample lies across two.
inline Index components_per_word(int nbit, bool is_complex) {
  return is_complex ? 32 / (2 * nbit) * 2 : 32 / nbit;
}

void decode_eight_bits(const std::byte* codes, Index count, float* out);

/// Turns the codes in the payload of a frame into levels.
class LevelDecoder {
 public:
  LevelDecoder(int nbit, bool is_complex);
  void operator()(const std::byte* payload, Range components, float* out) const;

 private:
  template <int per_byte>
  void decode_bytes(const std::byte* bytes, Index nbyte, float* out) const;

  int nbit_;
  Index per_word_;
  std::vector<float> levels_;
  /// For each byte, the levels of the codes in it.
  std::vector<float> of_bytes_;
};

}  // namespace bifrost::detail::vdif
