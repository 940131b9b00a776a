#pragma once

namespace bifrost::detail {

/// In s MHz^2 cm^3/pc. A header's key of this name overrides it.
inline constexpr double dispersion_constant = 4148.808;

}  // namespace bifrost::detail
