#pragma once

#include <bifrost/blocks/files/narrowing.hpp>
#include <span>
#include <string>
#include <vector>

namespace bifrost::detail::fits {

/// One row of samples as PSRFITS stores it: a value is code * scale + offset.
struct CodedRow {
  std::vector<float> scales;
  std::vector<float> offsets;
  std::string data;
  /// Whether any value had to change.
  bool is_rounded = false;
};

/// `values` holds frames of `frame_size`. Whole numbers that fit are kept exactly. The row is
/// filled up to `nsample` with each channel's mean, so that other programs see no step.
CodedRow code_row(std::span<const float> values, Index frame_size, Index nsample, int nbit);

/// Big-endian.
void append_numbers(std::string& bytes, std::span<const float> numbers);
void append_numbers(std::string& bytes, std::span<const double> numbers);

}  // namespace bifrost::detail::fits
