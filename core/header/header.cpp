#include <bifrost/core/header/header.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {

using detail::fail;

Scale Axis::scale_in(std::string_view other_unit) const {
  if (!scale) fail("axis '{}' has no scale", label);
  return detail::concerning(fmt::format("axis '{}'", label), [&] {
    const Rational factor = convert_unit(1, unit, other_unit);
    return Scale{scale->offset * factor, scale->step * factor};
  });
}

int Header::index_of(const AxisRef& axis) const {
  const auto rank = static_cast<Index>(axes.size());
  if (axis.value().is_integer()) {
    const Index position = axis.value().as_integer();
    if (position < -rank || position >= rank)
      fail("there is no axis {} in {}", position, summary());
    return static_cast<int>(position < 0 ? position + rank : position);
  }
  const std::string& label = axis.value().as_text();
  const auto count = std::ranges::count(axes, label, &Axis::label);
  if (count == 0)
    fail("there is no axis '{}' in {}{}", label, summary(), detail::near_miss(label, labels()));
  if (count > 1) fail("more than one axis is called '{}' in {}: give a position", label, summary());
  return static_cast<int>(std::ranges::find(axes, label, &Axis::label) - axes.begin());
}

bool Header::has_axis(std::string_view label) const {
  return std::ranges::find(axes, label, &Axis::label) != axes.end();
}

int Header::frame_axis() const {
  if (std::ranges::count(axes, streamed, &Axis::length) != 1) {
    fail("exactly one axis must be the frame axis, of length -1, in {}", summary());
  }
  return static_cast<int>(std::ranges::find(axes, streamed, &Axis::length) - axes.begin());
}

std::vector<std::string> Header::labels() const {
  std::vector<std::string> result;
  result.reserve(axes.size());
  for (const Axis& each : axes) result.push_back(each.label);
  return result;
}

Shape Header::shape(Index nframe) const {
  Shape result;
  for (const Axis& each : axes) result.push_back(each.length == streamed ? nframe : each.length);
  return result;
}

Index Header::nringlet() const {
  Index count = 1;
  for (int i = frame_axis() - 1; i >= 0; --i)
    count = detail::checked_product(count, axes[i].length);
  return count;
}

Index Header::frame_nbit() const {
  Index nbit = dtype.element_nbit();
  for (std::size_t i = frame_axis() + 1; i < axes.size(); ++i) {
    nbit = detail::checked_product(nbit, axes[i].length);
  }
  return nbit;
}

void Header::validate() const {
  if (axes.size() > max_rank) fail("{} has more than {} axes", summary(), max_rank);
  for (const Axis& each : axes) {
    if (each.length < 1 && each.length != streamed) {
      fail("axis '{}' has length {}, but must have at least 1", each.label, each.length);
    }
    if (!each.names.empty() && std::ssize(each.names) != each.length) {
      fail("axis '{}' has length {}, but {} names", each.label, each.length, each.names.size());
    }
  }
  detail::checked_product(nringlet(), frame_nbit());
  if (gulp_nframe < 0) fail("gulp_nframe is {}, but cannot be negative", gulp_nframe);
  if (sideband != 1 && sideband != -1) fail("sideband is {}, but must be 1 or -1", sideband);
}

std::string Header::summary() const {
  std::vector<std::string> parts;
  for (const Axis& each : axes) {
    if (each.label.empty()) {
      parts.push_back(std::to_string(each.length));
    } else {
      parts.push_back(each.length == streamed ? each.label
                                              : fmt::format("{}={}", each.label, each.length));
    }
  }
  return fmt::format("{} [{}]", dtype.name(), detail::join(parts));
}

}  // namespace bifrost
