#pragma once

#include <string>
#include <string_view>

namespace bifrost::detail {

/// `source` with each `#include <bifrost/...>` replaced, once, by that `.cu` or `.cuh` file. The
/// build embeds those files in the library.
std::string with_includes(std::string_view source);

}  // namespace bifrost::detail
