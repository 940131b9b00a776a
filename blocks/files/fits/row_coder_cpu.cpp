#include <algorithm>
#include <bifrost/blocks/files/fits/row_coder.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <bit>
#include <cmath>
#include <cstring>

namespace bifrost::detail::fits {
namespace {

template <class Bits, class Number>
void append_big_endian(std::string& bytes, std::span<const Number> numbers) {
  const std::size_t start = bytes.size();
  bytes.resize(start + numbers.size_bytes());
  char* into = &bytes[start];
  for (const Number number : numbers) {
    const auto word = static_cast<Bits>(__builtin_bswap64(std::bit_cast<Bits>(number)) >>
                                        (64 - 8 * sizeof(Bits)));
    std::memcpy(std::exchange(into, into + sizeof word), &word, sizeof word);
  }
}

// An entry for each element of a frame, in arrays that the compiler's vectors can run along.
struct Spreads {
  std::vector<float> least, most, roughness;
  /// Of the excess over the first frame.
  std::vector<double> sum, sum_of_squares;
};

Spreads measure(std::span<const float> values, Index size) {
  Spreads all{std::vector<float>(size, INFINITY), std::vector<float>(size, -INFINITY),
              std::vector<float>(size), std::vector<double>(size), std::vector<double>(size)};
  for (Index first = 0; first < std::ssize(values); first += size) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (Index i = 0; i < size; ++i) {
      const float value = values[first + i];
      const double excess = double{value} - values[i];
      all.least[i] = value < all.least[i] ? value : all.least[i];
      all.most[i] = value > all.most[i] ? value : all.most[i];
      all.sum[i] += excess;
      all.sum_of_squares[i] += excess * excess;
      const float small = std::abs(value) < 0x1p30F ? value : 0;
      all.roughness[i] += std::abs(value - static_cast<float>(static_cast<int>(small)));
    }
  }
  return all;
}

// The step between levels that loses least of Gaussian noise, in deviations.
double best_step(int nbit) { return nbit == 1 ? 1.596 : nbit == 2 ? 0.9957 : 0.3352; }

}  // namespace

void append_numbers(std::string& bytes, std::span<const float> numbers) {
  append_big_endian<std::uint32_t>(bytes, numbers);
}

void append_numbers(std::string& bytes, std::span<const double> numbers) {
  append_big_endian<std::uint64_t>(bytes, numbers);
}

CodedRow code_row(std::span<const float> values, Index frame_size, Index nsample, int nbit) {
  CodedRow row{std::vector<float>(frame_size, 1), std::vector<float>(frame_size, 0), ""};
  const Index nfilled = std::ssize(values) / frame_size;
  if (nbit == 32) append_numbers(row.data, values);
  if (nbit == 32 && nfilled == nsample) return row;

  const Spreads spreads = measure(values, frame_size);
  const auto count = static_cast<double>(nfilled);
  std::vector<float> means(frame_size);
  for (Index i = 0; i < frame_size; ++i)
    means[i] = static_cast<float>(values[i] + spreads.sum[i] / count);
  if (nbit == 32) {
    for (Index i = nfilled; i < nsample; ++i) append_numbers(row.data, means);
    return row;
  }

  const float lowest = nbit == 16 ? -32768 : 0;
  const auto width = static_cast<float>((1 << nbit) - 1);
  for (Index i = 0; i < frame_size; ++i) {
    const float least = spreads.least[i];
    const float most = spreads.most[i];
    const bool is_whole = spreads.roughness[i] == 0;
    if (!std::isfinite(means[i]) || !std::isfinite(most - least))
      fail("the stream holds a value that is no number, which only 32 bits can store (--nbits)");
    if (least == most || (is_whole && most - least <= width)) {
      if (!is_whole || least < lowest || most > lowest + width)
        row.offsets[i] = least - (least == most ? 0 : lowest);
      continue;
    }
    row.is_rounded = true;
    const double deviation =
        std::sqrt(spreads.sum_of_squares[i] / count - std::pow(spreads.sum[i] / count, 2));
    row.scales[i] =
        nbit < 8 ? static_cast<float>(deviation * best_step(nbit)) : (most - least) / width;
    row.offsets[i] =
        nbit < 8 ? means[i] - row.scales[i] * width / 2 : least - lowest * row.scales[i];
  }

  std::vector<std::int16_t> codes(nsample * frame_size);
  for (Index sample = 0; sample < nsample; ++sample) {
    const float* frame = sample < nfilled ? &values[sample * frame_size] : means.data();
    for (Index i = 0; i < frame_size; ++i) {
      const float above_lowest = (frame[i] - row.offsets[i]) / row.scales[i] - lowest + 0.5F;
      codes[sample * frame_size + i] =
          static_cast<std::int16_t>(static_cast<int>(above_lowest > width ? width
                                                     : above_lowest > 0   ? above_lowest
                                                                          : 0) +
                                    static_cast<int>(lowest));
    }
  }
  if (nbit == 16) {
    append_big_endian<std::uint16_t, std::int16_t>(row.data, codes);
    return row;
  }
  row.data.assign(codes.begin(), codes.end());
  if (nbit == 8) return row;
  std::string packed(divide_up(std::ssize(codes) * nbit, 8), '\0');
  pack_bits(reinterpret_cast<const std::byte*>(row.data.data()), nbit, false,
            reinterpret_cast<std::byte*>(packed.data()), std::ssize(codes));
  row.data = std::move(packed);
  return row;
}

}  // namespace bifrost::detail::fits
