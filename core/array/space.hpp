#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace bifrost {

/// Where memory lives. Without a GPU back end, all three are host memory.
enum class Space : std::uint8_t { system, cuda, cuda_host };

std::string_view to_string(Space space);
Space parse_space(std::string_view name);

namespace detail {

/// Gives one notice when a GPU space falls back to the host, or throws if the user forbade that.
void require_space(Space space);

/// Zeroed memory, aligned for any vector unit; in huge pages if it is large.
std::shared_ptr<std::byte> allocate(std::int64_t nbyte, Space space = Space::system);

}  // namespace detail
}  // namespace bifrost
