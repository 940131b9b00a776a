#include <algorithm>
#include <bifrost/blocks/files/fits/row_coder.hpp>
#include <bifrost/core/host/arithmetic.hpp>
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

struct Spread {
  float least = INFINITY;
  float most = -INFINITY;
  double sum = 0;
  double sum_of_squares = 0;
  bool is_whole = true;
};

std::vector<Spread> measure(std::span<const float> values, Index frame_size) {
  std::vector<Spread> spreads(frame_size);
  for (Index first = 0; first < std::ssize(values); first += frame_size) {
    for (Index i = 0; i < frame_size; ++i) {
      const float value = values[first + i];
      const double excess = double{value} - values[i];
      Spread& spread = spreads[i];
      spread.least = std::min(spread.least, value);
      spread.most = std::max(spread.most, value);
      spread.sum += excess;
      spread.sum_of_squares += excess * excess;
      spread.is_whole &=
          std::abs(value) < 0x1p30F && value == static_cast<float>(static_cast<int>(value));
    }
  }
  return spreads;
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

  const std::vector<Spread> spreads = measure(values, frame_size);
  const auto count = static_cast<double>(nfilled);
  std::vector<float> means(frame_size);
  for (Index i = 0; i < frame_size; ++i)
    means[i] = static_cast<float>(values[i] + spreads[i].sum / count);
  if (nbit == 32) {
    for (Index i = nfilled; i < nsample; ++i) append_numbers(row.data, means);
    return row;
  }

  const float lowest = nbit == 16 ? -32768 : 0;
  const auto width = static_cast<float>((1 << nbit) - 1);
  for (Index i = 0; i < frame_size; ++i) {
    const Spread& spread = spreads[i];
    if (!std::isfinite(means[i]) || !std::isfinite(spread.most - spread.least))
      fail("the stream holds a value that is no number, which only 32 bits can store (--nbits)");
    if (spread.least == spread.most || (spread.is_whole && spread.most - spread.least <= width)) {
      if (!spread.is_whole || spread.least < lowest || spread.most > lowest + width)
        row.offsets[i] = spread.least - (spread.least == spread.most ? 0 : lowest);
      continue;
    }
    row.is_rounded = true;
    const double deviation =
        std::sqrt(spread.sum_of_squares / count - std::pow(spread.sum / count, 2));
    row.scales[i] = nbit < 8 ? static_cast<float>(deviation * best_step(nbit))
                             : (spread.most - spread.least) / width;
    row.offsets[i] =
        nbit < 8 ? means[i] - row.scales[i] * width / 2 : spread.least - lowest * row.scales[i];
  }

  std::vector<std::int16_t> codes(nsample * frame_size);
  for (Index sample = 0; sample < nsample; ++sample) {
    const float* frame = sample < nfilled ? &values[sample * frame_size] : means.data();
    for (Index i = 0; i < frame_size; ++i) {
      const float above_lowest = (frame[i] - row.offsets[i]) / row.scales[i] - lowest + 0.5F;
      codes[sample * frame_size + i] = static_cast<std::int16_t>(
          static_cast<int>(std::min(width, std::max(0.0F, above_lowest))) +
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
