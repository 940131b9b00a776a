#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost {

Header View::operator()(Header header) const {
  return detail::concerning(name, [&] {
    Header result = transform(std::move(header));
    result.validate();
    return result;
  });
}

namespace views {
namespace {

using detail::fail;

template <class Edit>
View editing(std::string name, Edit edit) {
  return {std::move(name), [edit = std::move(edit)](Header header) {
            edit(header);
            return header;
          }};
}

// The coordinate of a removed axis passes to another of its kind, or else into the keys.
void keep_coordinate(Header& header, const Axis& removed) {
  const bool is_time = is_time_unit(removed.unit);
  if (!removed.scale || !(is_time || is_frequency_unit(removed.unit))) return;
  for (Axis& other : header.axes) {
    if (other.scale && (is_time ? is_time_unit(other.unit) : is_frequency_unit(other.unit))) {
      other.scale->offset += removed.scale_in(other.unit).offset;
      return;
    }
  }
  if (is_time) return;
  header.keys["cfreq"] = removed.scale->offset.to_double();
  header.keys["bw"] = removed.scale->step.to_double();
  header.keys["cfreq_units"] = header.keys["bw_units"] = removed.unit;
}

std::optional<Scale> merged_scale(const Axis& outer, const Axis& inner) {
  if (!inner.scale) return inner.length == 1 ? outer.scale : std::nullopt;
  if (!outer.scale) return std::nullopt;
  const Scale fine = inner.scale_in(outer.unit);
  const Rational offset = outer.scale->offset + fine.offset;
  if (inner.length == 1) return Scale{offset, outer.scale->step};
  const Rational span = fine.step * inner.length;
  if (outer.length != 1 && (span - outer.scale->step).abs() > span.abs() / 1'000'000) {
    fail("axis '{}' steps by {} {}, but the {} entries of axis '{}' span {}", outer.label,
         outer.scale->step.to_double(), outer.unit, inner.length, inner.label, span.to_double());
  }
  return Scale{offset, fine.step};
}

}  // namespace

View custom(std::function<Header(Header)> transform) { return {"custom", std::move(transform)}; }

View rename_axis(AxisRef axis, std::string label) {
  return editing("rename_axis", [axis = std::move(axis), label = std::move(label)](Header& header) {
    header.axis(axis).label = label;
  });
}

View reinterpret_axis(AxisRef axis, std::optional<std::string> label, std::optional<Scale> scale,
                      std::optional<std::string> units) {
  return editing("reinterpret_axis", [axis = std::move(axis), label = std::move(label), scale,
                                      units = std::move(units)](Header& header) {
    Axis& changed = header.axis(axis);
    if (label) changed.label = *label;
    if (scale) changed.scale = scale;
    if (units) {
      changed.unit = *units;
      changed.names.clear();
    }
  });
}

View reverse_scale(AxisRef axis) {
  return editing("reverse_scale", [axis = std::move(axis)](Header& header) {
    Axis& changed = header.axis(axis);
    changed.scale = changed.scale_in(changed.unit);
    changed.scale->step *= -1;
  });
}

View add_axis(AxisRef axis, std::string label, std::optional<Scale> scale, std::string units) {
  const Axis added{std::move(label), 1, scale, std::move(units)};
  return editing("add_axis", [axis = std::move(axis), added](Header& header) {
    const Value& where = axis.value();
    Index position = where.is_text() ? header.index_of(axis) + 1 : where.as_integer();
    if (position < 0) position += std::ssize(header.axes) + 1;
    if (position < 0 || position > std::ssize(header.axes)) {
      fail("there is no position {} in {}", where.to_json(), header.summary());
    }
    header.axes.insert(header.axes.begin() + position, added);
  });
}

View delete_axis(AxisRef axis) {
  return editing("delete_axis", [axis = std::move(axis)](Header& header) {
    const Axis removed = header.axis(axis);
    if (removed.length != 1) {
      fail("axis {} of {} does not have length 1", axis.value().to_json(), header.summary());
    }
    header.axes.erase(header.axes.begin() + header.index_of(axis));
    keep_coordinate(header, removed);
  });
}

View astype(DType dtype) {
  return editing("astype", [dtype](Header& header) {
    Axis& last = header.axes.back();
    const Rational ratio(header.dtype.element_nbit(), dtype.element_nbit());
    if (ratio != 1) {
      Index& count = last.length == streamed ? header.gulp_nframe : last.length;
      if (last.length != streamed && (ratio * count).denominator() != 1) {
        fail("the last axis of {} does not hold a whole number of {}", header.summary(),
             dtype.name());
      }
      count = -(ratio * -count).floor();
      if (last.scale) last.scale->step *= 1 / ratio;
      last.names.clear();
    }
    header.dtype = dtype;
  });
}

View split_axis(AxisRef axis, Index n, std::string label) {
  return editing(
      "split_axis", [axis = std::move(axis), n, label = std::move(label)](Header& header) {
        const int position = header.index_of(axis);
        Axis& outer = header.axes[position];
        if (n < 1) fail("the new length is {}, but must be at least 1", n);
        Axis inner{label.empty() ? outer.label + "_split" : label, n, std::nullopt, outer.unit};
        if (outer.length == streamed) {
          header.gulp_nframe = detail::divide_up(header.gulp_nframe, n);
        } else if (outer.length % n == 0) {
          outer.length /= n;
        } else {
          fail("{} does not divide the length {} of axis '{}'", n, outer.length, outer.label);
        }
        if (outer.scale) {
          inner.scale = Scale{0, outer.scale->step};
          outer.scale->step *= n;
        }
        outer.names.clear();
        header.axes.insert(header.axes.begin() + position + 1, inner);
      });
}

View merge_axes(AxisRef axis1, AxisRef axis2, std::string label) {
  return editing("merge_axes", [axis1 = std::move(axis1), axis2 = std::move(axis2),
                                label = std::move(label)](Header& header) {
    const int position = std::min(header.index_of(axis1), header.index_of(axis2));
    if (std::abs(header.index_of(axis1) - header.index_of(axis2)) != 1) {
      fail("axes {} and {} are not neighbours in {}: transpose first", axis1.value().to_json(),
           axis2.value().to_json(), header.summary());
    }
    Axis& outer = header.axes[position];
    const Axis& inner = header.axes[position + 1];
    if (inner.length == streamed)
      fail("the frame axis must come first, but {} has it second", header.summary());
    outer.scale = merged_scale(outer, inner);
    Index& count = outer.length == streamed ? header.gulp_nframe : outer.length;
    count = detail::checked_product(count, inner.length);
    if (inner.length > 1) outer.names.clear();
    if (!label.empty()) outer.label = label;
    header.axes.erase(header.axes.begin() + position + 1);
  });
}

}  // namespace views
}  // namespace bifrost
