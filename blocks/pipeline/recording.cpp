#include <bifrost/blocks/pipeline/recording.hpp>
#include <bifrost/core/array/axis_order.hpp>

namespace bifrost {

Shape Recording::storage_order() const {
  return detail::natural_order(static_cast<int>(header().axes.size()));
}

}  // namespace bifrost
