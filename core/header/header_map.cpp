#include <bifrost/core/header/header.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {
namespace {

using detail::concerning;
using detail::fail;

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

// The entries of an optional list that has one for each axis.
Value::List per_axis(const Value::Map& map, std::string_view key, std::size_t rank) {
  const Value& entry = find(map, key);
  if (entry.is_null()) return Value::List(rank);
  if (!entry.is_list() || entry.as_list().size() != rank) {
    fail("{} is {}, but must have one entry for each of the {} axes", key, entry.to_json(), rank);
  }
  return entry.as_list();
}

// Exact values are trusted only while they round to the plain ones, which a block may have edited.
// They are matched by value, so that they also survive a block that reorders axes.
Rational exact_term(const Value::List& scale, std::size_t term, std::size_t axis,
                    const Value::List& exact) {
  const double plain = scale[term].as_number();
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const Value& pair = exact[(axis + i) % exact.size()];
    if (!pair.is_list() || pair.as_list().size() != 2) continue;
    const Rational candidate = Rational::parse(pair.as_list()[term].as_text());
    if (candidate.to_double() == plain) return candidate;
  }
  return plain;
}

std::vector<Axis> read_axes(const Value::Map& tensor, const Value& exact_scales) {
  const Value::List& shape = *concerning("shape", [&] { return &find(tensor, "shape").as_list(); });
  const Value::List labels = per_axis(tensor, "labels", shape.size());
  const Value::List scales = per_axis(tensor, "scales", shape.size());
  const Value::List units = per_axis(tensor, "units", shape.size());
  const Value::List exact = exact_scales.is_list() ? exact_scales.as_list() : Value::List();
  std::vector<Axis> axes(shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    concerning(fmt::format("axis {}", i), [&] {
      Axis& axis = axes[i];
      axis.length = shape[i].as_integer();
      if (!labels[i].is_null()) axis.label = labels[i].as_text();
      if (!scales[i].is_null()) {
        const Value::List& scale = scales[i].as_list();
        if (scale.size() != 2) fail("its scale {} is not [offset, step]", scales[i].to_json());
        axis.scale = Scale{exact_term(scale, 0, i, exact), exact_term(scale, 1, i, exact)};
      }
      if (units[i].is_list()) {
        for (const Value& name : units[i].as_list()) axis.names.push_back(name.as_text());
      } else if (!units[i].is_null()) {
        axis.unit = units[i].as_text();
      }
    });
  }
  return axes;
}

}  // namespace

Value::Map Header::to_map() const {
  Value::List lengths;
  Value::List axis_labels;
  Value::List scales;
  Value::List exact_scales;
  Value::List units;
  for (const Axis& each : axes) {
    lengths.emplace_back(each.length);
    axis_labels.push_back(text_or_null(each.label));
    units.push_back(each.names.empty() ? text_or_null(each.unit)
                                       : Value::List(each.names.begin(), each.names.end()));
    scales.emplace_back();
    exact_scales.emplace_back();
    if (const auto& scale = each.scale) {
      scales.back() = Value::List{scale->offset.to_double(), scale->step.to_double()};
      exact_scales.back() = Value::List{scale->offset.to_string(), scale->step.to_string()};
    }
  }
  Value::Map map = keys;
  map["_tensor"] = Value::Map{{"dtype", dtype.name()},
                              {"shape", lengths},
                              {"labels", axis_labels},
                              {"scales", scales},
                              {"units", units}};
  map["_exact_scales"] = exact_scales;
  map["name"] = name;
  if (time_tag) map["time_tag"] = *time_tag;
  if (gulp_nframe != 0) map["gulp_nframe"] = gulp_nframe;
  if (sideband != 1) map["sideband"] = sideband;
  return map;
}

Header Header::from_map(const Value::Map& map) {
  Header header;
  for (const auto& [key, value] : map) {
    concerning(fmt::format("header key '{}'", key), [&, &key = key, &value = value] {
      if (key == "_tensor") {
        header.dtype = concerning("dtype", [&] { return find(value.as_map(), "dtype").as_text(); });
        header.axes = read_axes(value.as_map(), find(map, "_exact_scales"));
      } else if (key == "name") {
        header.name = value.as_text();
      } else if (key == "time_tag") {
        if (!value.is_null() && value != Value(-1)) header.time_tag = value.as_unsigned();
      } else if (key == "gulp_nframe") {
        header.gulp_nframe = value.is_null() ? 0 : value.as_integer();
      } else if (key == "sideband") {
        header.sideband = value.as_integer() < 0 ? -1 : 1;
      } else if (key != "_exact_scales") {
        header.keys[key] = value;
      }
    });
  }
  if (!map.contains("_tensor")) fail("the header has no '_tensor' key");
  header.validate();
  return header;
}

}  // namespace bifrost
