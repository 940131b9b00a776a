#include <bifrost/blocks/net/field.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {

static_assert(std::endian::native == std::endian::little);

void Field::refuse(Index value) const {
  fail("the packet's {} would be {}, but must be from 0 to {}", name, value, largest());
}

}  // namespace bifrost::detail::net
