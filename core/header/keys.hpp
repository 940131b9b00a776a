#pragma once

#include <bifrost/core/header/header.hpp>

namespace bifrost::detail {

/// True in the header of real samples that are voltages, which their type does not show.
inline constexpr const char* real_voltages_key = "real_voltages";

/// The bits that offset-binary codes were sampled with, which stay when their type is widened.
inline constexpr const char* code_nbit_key = "code_nbits";

/// How many products of voltages one visibility is the sum of.
inline constexpr const char* integration_key = "integration_nsample";

inline bool holds_real_voltages(const Header& header) {
  return !header.dtype.is_complex() && find(header.keys, real_voltages_key) == Value(true);
}

/// Adds a time exactly, and as KEY_utc for people.
void put_time(Value::Map& map, const std::string& key, const Rational& unix_seconds);

}  // namespace bifrost::detail
