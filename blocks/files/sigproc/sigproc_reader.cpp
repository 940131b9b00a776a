#include <bifrost/blocks/files/io/dense_recording.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_header.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_writer.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bit>
#include <cmath>

namespace bifrost::detail {
namespace sigproc {
namespace {

class Fields {
 public:
  explicit Fields(const Value::Map& fields) : fields_(fields) {}

  std::optional<Index> integer(std::string_view key) const {
    const Value& value = find(fields_, key);
    return value.is_null() ? std::nullopt : std::optional(value.as_integer());
  }

  Index count(std::string_view key, std::optional<Index> fallback) const {
    const std::optional<Index> value = integer(key) ? integer(key) : fallback;
    if (!value) fail("the header has no {}", key);
    if (*value < 1) fail("the header's {} is {}, but must be at least 1", key, *value);
    return *value;
  }

  std::optional<Rational> real(std::string_view key) const {
    const Value& value = find(fields_, key);
    if (value.is_null()) return std::nullopt;
    return concerning(fmt::format("the header's {}", key),
                      [&] { return Rational(value.as_number()); });
  }

 private:
  const Value::Map& fields_;
};

DType stored_type(const Fields& fields) {
  const Index nbit = fields.count("nbits", std::nullopt);
  if (nbit > 32 || !std::has_single_bit(static_cast<std::uint64_t>(nbit))) {
    fail("the header's nbits is {}, but must be 1, 2, 4, 8, 16 or 32", nbit);
  }
  if (nbit == 32) return "f32";
  const bool is_signed = fields.integer("signed").value_or(0) != 0;
  return {is_signed ? DType::Kind::signed_integer : DType::Kind::unsigned_integer,
          static_cast<int>(nbit)};
}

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

class SigprocRecording final : public DenseRecording {
 public:
  SigprocRecording(InputFile file, const ReadOptions& options)
      : DenseRecording("sigproc", std::move(file)) {
    const ParsedHeader parsed = parse_header(file_);
    const Fields fields(parsed.fields);
    const Index kind = fields.integer("data_type").value_or(1);
    if (kind != 0 && kind != 1 && kind != 2 && kind != 6) {
      fail("its data_type is {}, but only filterbanks and time series (0, 1, 2 and 6) are read",
           kind);
    }
    const DType dtype = sigproc::stored_type(fields);
    stored_nbit_ = dtype.component_nbit();
    header_.dtype = options.unpack ? dtype.with_nbit(std::max(8, stored_nbit_)) : dtype;
    header_.axes = {
        {"time"},
        {"pol", fields.count("nifs", 1)},
        frequency_axis(parsed.fields,
                       fields.count("nchans", kind == 2 ? std::optional(1) : std::nullopt))};
    header_.keys = standard_keys(parsed.fields);
    read_times(fields, options);

    const Index frame_nbit = checked_product(header_.shape(1).product(), stored_nbit_);
    stored_ = {dtype, parsed.nbyte, dense_strides(header_.shape(1)), stored_nbit_ < 8};
    // Programs that append to a file leave nsamples behind, so it is trusted only where it marks a
    // file as cut short, or padding in the last byte.
    const Index nbyte = file_.size() - parsed.nbyte;
    const Index claimed = fields.integer("nsamples").value_or(0);
    const bool trusted = claimed > 0 && claimed > (8 * nbyte - 8) / frame_nbit;
    count_frames(nbyte, frame_nbit, trusted ? std::optional(claimed) : std::nullopt);
  }

 private:
  void read_times(const Fields& fields, const ReadOptions& options) {
    std::optional<Rational> step = fields.real("tsamp");
    if (!step && options.sample_rate) step = 1 / Rational(*options.sample_rate);
    if (!step) fail("the header has no tsamp: give the sample rate");
    const auto mjd = fields.real("tstart");
    set_times(mjd ? std::optional(unix_from_mjd(*mjd)) : std::nullopt, *step);
  }
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<SigprocRecording>(std::move(file), options);
}

}  // namespace
}  // namespace sigproc

const FileFormat& sigproc_format() {
  static const FileFormat format{"sigproc",        "SIGPROC",
                                 {".fil", ".tim"}, by_first_bytes<sigproc::matches>,
                                 sigproc::open,    sigproc::make_sink};
  return format;
}

}  // namespace bifrost::detail
