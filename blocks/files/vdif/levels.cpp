#include <bifrost/blocks/files/vdif/levels.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <cstring>

namespace bifrost::detail::vdif {

int code_nbit_of(const Header& header) {
  const Value& stated = find(header.keys, code_nbit_key);
  const int held = header.dtype.component_nbit();
  return stated.is_integer() ? static_cast<int>(std::clamp<Index>(stated.as_integer(), 1, held))
                             : held;
}

double codes_per_level(int nbit) {
  // 4 and 8 bits are as in the VLBI correlators. The others have the least error for noise.
  constexpr std::array<double, 6> from_three_bits{1.706, 2.95, 5.32, 9.61, 17.6, 35.5};
  return from_three_bits.at(nbit - 3);
}

double zero_code(int nbit) { return nbit == 4 ? 8 : (1 << (nbit - 1)) - 0.5; }

float level_of(Index code, int nbit) {
  constexpr std::array<float, 4> of_two_bits{-3.316505F, -1, 1, 3.316505F};
  if (nbit == 1) return code == 0 ? -1 : 1;
  if (nbit == 2) return of_two_bits.at(code);
  if (nbit > 8) return static_cast<float>(code - (Index{1} << (nbit - 1)));
  return static_cast<float>(static_cast<double>(code) - zero_code(nbit)) /
         static_cast<float>(codes_per_level(nbit));
}

LevelDecoder::LevelDecoder(int nbit, bool is_complex)
    : nbit_(nbit), per_word_(components_per_word(nbit, is_complex)) {
  for (Index code = 0; code < 1 << nbit; ++code) levels_.push_back(level_of(code, nbit));
  for (unsigned byte = 0; 8 % nbit == 0 && byte < 256; ++byte) {
    for (int shift = 0; shift < 8; shift += nbit)
      of_bytes_.push_back(levels_[(byte >> shift) % levels_.size()]);
  }
}

template <int per_byte>
void LevelDecoder::decode_bytes(const std::byte* bytes, Index nbyte, float* out) const {
  const float* table = of_bytes_.data();
#pragma GCC unroll 8
  for (Index i = 0; i < nbyte; ++i)
    std::memcpy(out + i * per_byte, table + std::to_integer<Index>(bytes[i]) * per_byte,
                per_byte * sizeof(float));
}

void LevelDecoder::operator()(const std::byte* payload, Range components, float* out) const {
  if (nbit_ == 8) return decode_eight_bits(payload + components.begin, components.size(), out);
  const auto one_by_one = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      std::uint32_t word = 0;
      std::memcpy(&word, payload + i / per_word_ * 4, 4);
      *out++ = levels_[word >> (i % per_word_ * nbit_) & (levels_.size() - 1)];
    }
  };
  const Index per_byte = 8 / nbit_;
  const Range bytes{divide_up(components.begin, per_byte), components.end / per_byte};
  if (of_bytes_.empty() || bytes.size() <= 0) return one_by_one(components.begin, components.end);
  one_by_one(components.begin, bytes.begin * per_byte);
  const auto decode = per_byte == 8   ? &LevelDecoder::decode_bytes<8>
                      : per_byte == 4 ? &LevelDecoder::decode_bytes<4>
                                      : &LevelDecoder::decode_bytes<2>;
  (this->*decode)(payload + bytes.begin, bytes.size(), out);
  out += bytes.size() * per_byte;
  one_by_one(bytes.end * per_byte, components.end);
}

}  // namespace bifrost::detail::vdif
