#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_fields.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_header.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <cmath>

namespace bifrost::detail::sigproc {
namespace {

Scale scale_of_table(const Value::List& table, Index nchan) {
  if (std::ssize(table) != nchan)
    fail("the frequency table has {} entries for {} channels", table.size(), nchan);
  const Rational first = table.front().as_number();
  const Scale scale{first,
                    (Rational(table.back().as_number()) - first) / std::max<Index>(1, nchan - 1)};
  const double step = scale.step.to_double();
  for (Index i = 0; i < nchan; ++i) {
    const double error = table[i].as_number() - first.to_double() - static_cast<double>(i) * step;
    if (!(std::abs(error) <= 1e-3 * std::abs(step)))
      fail("its channels are unevenly spaced, which is not read");
  }
  return scale;
}

Value::Map observation_fields(const Value::Map& keys) {
  Value::Map fields;
  for (const char* key : shared_keys) fields[key] = find(keys, key);
  const auto identify = [&](const std::string& key, Catalogue catalogue) {
    Value& id = fields[key + "_id"];
    const Value& name = find(keys, key);
    if (id.is_null()) id = name.is_text() ? number_of(catalogue, name.as_text()).value_or(0) : 0;
  };
  identify("telescope", Catalogue::telescopes);
  identify("machine", Catalogue::machines);
  if (fields["source_name"].is_null() || fields["source_name"] == Value(""))
    fields["source_name"] = "unknown";
  if (fields["rawdatafile"] == Value("")) fields.erase("rawdatafile");
  if (find(keys, "raj_units") == Value("hhmmss")) {
    fields["src_raj"] = find(keys, "raj");
    fields["src_dej"] = find(keys, "dej");
  } else if (const auto position = sky_position(keys)) {
    fields["src_raj"] = to_packed_angle(position->hours);
    fields["src_dej"] = to_packed_angle(position->degrees);
  }
  for (const char* frame : {"barycentric", "pulsarcentric"}) {
    if (find(keys, "coord_frame") == Value(frame)) fields[frame] = 1;
  }
  return fields;
}

}  // namespace

std::pair<std::optional<Rational>, Rational> Fields::times(
    std::optional<double> sample_rate) const {
  std::optional<Rational> step = real("tsamp");
  if (!step && sample_rate) step = 1 / Rational(*sample_rate);
  if (!step) fail("the header has no tsamp: give the sample rate (--sample-rate)");
  const auto mjd = real("tstart");
  return {mjd ? std::optional(unix_from_mjd(*mjd)) : std::nullopt, *step};
}

Axis frequency_axis(const Value::Map& map, Index nchan) {
  const Fields fields(map);
  Axis axis{.label = "freq", .length = nchan, .unit = "MHz"};
  const auto first = fields.real("fch1");
  const auto step = fields.real("foff");
  if (map.contains("fchannel")) {
    axis.scale = scale_of_table(find(map, "fchannel").as_list(), nchan);
  } else if (first && (step || nchan == 1)) {
    axis.scale = Scale{*first, step.value_or(0)};
  }
  return axis;
}

Value::Map standard_keys(const Value::Map& map) {
  const Fields fields(map);
  Value::Map keys;
  const auto copy = [&](std::string_view from, const std::string& to) {
    const Value& value = find(map, from);
    if (value.is_text() || (value.is_number() && std::isfinite(value.as_number())))
      keys[to] = value;
    return keys.contains(to);
  };
  for (const char* key : shared_keys) copy(key, key);
  if (keys.contains("refdm")) keys["refdm_units"] = "pc cm^-3";
  if (copy("src_raj", "raj")) keys["raj_units"] = "hhmmss";
  if (copy("src_dej", "dej")) keys["dej_units"] = "ddmmss";
  if (const auto id = fields.integer("telescope_id"))
    keys["telescope"] = name_of(Catalogue::telescopes, *id);
  if (const auto id = fields.integer("machine_id"))
    keys["machine"] = name_of(Catalogue::machines, *id);
  keys["coord_frame"] = fields.integer("pulsarcentric") == 1 ? "pulsarcentric"
                        : fields.integer("barycentric") == 1 ? "barycentric"
                                                             : "topocentric";
  return keys;
}

Value::Map fields_of(const Header& header, std::string_view format) {
  Value::Map fields = observation_fields(header.keys);
  const Scale times = times_of(header, format);
  fields["nifs"] = header.axis("pol").length;
  fields["nchans"] = header.axis("freq").length;
  fields["tstart"] = mjd_from_unix(times.offset).to_double();
  fields["tsamp"] = times.step.to_double();
  if (const auto band = band_of(header)) {
    fields["fch1"] = band->offset.to_double();
    if (band->step != 0) fields["foff"] = band->step.to_double();
  }
  return fields;
}

}  // namespace bifrost::detail::sigproc
