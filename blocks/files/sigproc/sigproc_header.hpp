#pragma once

#include <bifrost/blocks/files/io/input_file.hpp>
#include <bifrost/core/header/value.hpp>
#include <optional>

namespace bifrost::detail::sigproc {

struct ParsedHeader {
  /// The `fchannel` entries of a frequency table come as one list.
  Value::Map fields;
  Index nbyte = 0;
};

bool matches(std::string_view first_bytes);
ParsedHeader parse_header(const InputFile& file);
std::string format_header(const Value::Map& fields);

/// The keys that the header of a stream has under the same name.
inline constexpr std::array shared_keys{"source_name", "rawdatafile", "telescope_id", "machine_id",
                                        "az_start",    "za_start",    "ibeam",        "nbeams",
                                        "npuls",       "period",      "refdm"};

enum class Catalogue : std::uint8_t { telescopes, machines };
/// "unknown" if the number is.
std::string_view name_of(Catalogue catalogue, Index number);
std::optional<Index> number_of(Catalogue catalogue, std::string_view name);

}  // namespace bifrost::detail::sigproc
