#pragma once

#include <bifrost/blocks/files/text_keys.hpp>
#include <bifrost/core/header/header.hpp>

// The text header of a DADA file, and what its standard keys say of a stream.

namespace bifrost::detail::dada {

inline constexpr Index usual_header_nbyte = 4096;
/// Ours: the stream's whole header as JSON, and the length of a fine_time that was merged away.
inline constexpr std::string_view own_header_key = "BIFROST_HEADER";
inline constexpr std::string_view fine_nsample_key = "BIFROST_NSAMPLE";
/// Ours too: the order in which the axes of that header are stored, if it is not theirs.
inline constexpr std::string_view axes_key = "BIFROST_ORDER";

using KeyList = std::vector<std::pair<std::string, std::string>>;

/// A key and a value on each line, and comments after a #.
TextKeys parse_keys(std::string_view text);

/// The order in which the axes of a header whose frame axis is first are stored: as they come if
/// `order` is empty, else as "TFP" or "TPF" says.
Shape storage_order_for(const Header& header, std::string_view order);

/// For a header whose frame axis is first.
KeyList standard_keys(Header header, const Shape& storage_order);

/// One word, with nothing that ends a value or starts a comment.
std::string own_header_value(const Header& header);

}  // namespace bifrost::detail::dada
