#pragma once

#include <bifrost/core/header/header.hpp>
#include <functional>

namespace bifrost {

/// Changes the header through which a stream is read. It moves no data and has no thread.
struct View {
  std::string name{};
  std::function<Header(Header)> transform{};

  /// Any error names the view.
  Header operator()(Header header) const;
};

namespace views {

/// The new header must keep the product of the axes before the frame axis.
View custom(std::function<Header(Header)> transform);
View rename_axis(AxisRef axis, std::string label);
View reinterpret_axis(AxisRef axis, std::optional<std::string> label,
                      std::optional<Scale> scale = std::nullopt,
                      std::optional<std::string> units = std::nullopt);
View reverse_scale(AxisRef axis);
/// Inserts an axis of length 1 at a position, or after a label. -1 appends.
View add_axis(AxisRef axis, std::string label = "", std::optional<Scale> scale = std::nullopt,
              std::string units = "");
View delete_axis(AxisRef axis);
View astype(DType dtype);
View split_axis(AxisRef axis, Index n, std::string label = "");
View merge_axes(AxisRef axis1, AxisRef axis2, std::string label = "");

}  // namespace views
}  // namespace bifrost
