#pragma once

#include <bifrost/blocks/files/arrangement.hpp>

namespace bifrost::detail {

/// Sees a stream as [time, freq, station, pol]. Throws, saying what would help, if it is not.
Arrangement inputs_of(const Header& stream);

/// Throws unless it is complex with a sign, and products of it can be made in that space.
void require_voltages(const Header& stream, Space space);

/// A gulp long enough for matrix products to run at speed: up to `nframe`, within reason.
Index product_nframe(const Header& stream, Index nframe);

}  // namespace bifrost::detail
