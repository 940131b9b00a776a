#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/dada/dada_writer.hpp>
#include <bifrost/blocks/files/gap_report.hpp>
#include <bifrost/blocks/files/io/dense_recording.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {
namespace dada {
namespace {

constexpr Index largest_header_nbyte = 16 << 20;
// MeerKAT's beamformer stores [heap, pol, freq, sample].
constexpr Index meerkat_heap_nsample = 256;

bool matches(std::string_view first_bytes) {
  const Keys keys(first_bytes);
  return keys.text("HEADER") == "DADA" || !keys.text("HDR_SIZE").empty() ||
         (!keys.text("NBIT").empty() && !keys.text("TSAMP").empty());
}

class DadaRecording final : public DenseRecording {
 public:
  DadaRecording(InputFile file, const ReadOptions& options)
      : DenseRecording("dada", std::move(file)) {
    // The first look must not end within the line that gives the size.
    const Index header_nbyte = Keys(file_.read_text(0, 16 * usual_header_nbyte))
                                   .integer("HDR_SIZE", 1)
                                   .value_or(usual_header_nbyte);
    if (header_nbyte > largest_header_nbyte)
      fail("its header claims {}, but may have {}", format_bytes(header_nbyte),
           format_bytes(largest_header_nbyte));
    if (header_nbyte > file_.size()) fail("the file ends inside its header");
    const Keys keys(file_.read_text(0, header_nbyte));

    const bool is_ours = read_own_header(keys);
    if (!is_ours) read_standard_keys(keys, options);
    header_.validate();
    stored_.dtype = header_.dtype;
    stored_.offset = header_nbyte;
    if (stored_.strides.rank() == 0) stored_.strides = dense_strides(header_.shape(1));
    stored_nbit_ = header_.dtype.component_nbit();
    const Index frame_nbit = header_.frame_nbit();
    count_frames(file_.size() - header_nbyte, frame_nbit, std::nullopt);
    if (auto& times = header_.axes[0].scale)
      times->offset += times->step * Rational(keys.integer("OBS_OFFSET", 0).value_or(0)) *
                       Rational(8, frame_nbit);
    if (has_start_time_ && !is_ours)
      set_times(header_.axes[0].scale->offset, header_.axes[0].scale->step);
    if (frame_nbit % 8 != 0) header_.dtype = header_.dtype.with_nbit(8);
    if (is_ours)
      gaps_ = read_gap_report(file_.path(), header_, nframe_,
                              keys.integer(fine_nsample_key, 1).value_or(0));
  }

  Shape storage_order() const override { return descending_order(stored_.strides); }

 private:
  bool read_own_header(const Keys& keys) {
    if (keys.text(own_header_key).empty()) return false;
    Header own =
        concerning(own_header_key, [&] { return Header::from_json(keys.text(own_header_key)); });
    if (own.frame_axis() != 0) fail("{}: the frame axis is not the first", own_header_key);
    for (const auto& [key, value] : standard_keys(own)) {
      const bool is_same =
          keys.text(key) == value ||
          (parse_number(value) && parse_number(keys.text(key)) == parse_number(value));
      if (is_same || keys.text(key).empty()) continue;
      warn("{}: its {} has been changed, so only the standard keys are read", file_.path().string(),
           key);
      return false;
    }
    adopt_header(std::move(own));
    return true;
  }

  static DType stored_type(const Keys& keys) {
    const std::optional<Index> nbit = keys.integer("NBIT", -64);
    const Index ndim = keys.integer("NDIM", 1).value_or(1);
    if (!nbit) fail("the header has no NBIT");
    if (ndim > 2) fail("its NDIM is {}, but only 1 and 2 are read", ndim);
    if (std::abs(*nbit) == 32 || std::abs(*nbit) == 64)
      return {DType::Kind::floating, static_cast<int>(std::abs(*nbit)), ndim == 2};
    if (*nbit != 8 && *nbit != 16)
      fail(
          "its NBIT is {}, but only 8, 16, 32 and 64 are read: instruments pack fewer in ways of "
          "their own",
          *nbit);
    const bool is_unsigned = lower_case(keys.text("ENCODING")).starts_with("offset");
    return {is_unsigned ? DType::Kind::unsigned_integer : DType::Kind::signed_integer,
            static_cast<int>(*nbit), ndim == 2};
  }

  static std::optional<Rational> start_of(const Keys& keys) {
    std::string utc = keys.text("UTC_START");
    if (utc.empty()) {
      const auto mjd = keys.number("MJD_START");
      return mjd ? std::optional(unix_from_mjd(*mjd)) : std::nullopt;
    }
    if (utc.size() > 10 && (utc[10] == '-' || utc[10] == '_')) utc[10] = 'T';
    return concerning("the header's UTC_START", [&] { return parse_utc(utc); }) +
           keys.number("PICOSECONDS").value_or(0) / 1'000'000'000'000;
  }

  // The letters of the axes after time, slowest first.
  std::string order_of(const Keys& keys, const ReadOptions& options, Index nchan,
                       Index npol) const {
    const std::string order =
        lower_case(options.order.empty() ? keys.text("ORDER") : options.order);
    if (order.empty() && nchan > 1 && npol > 1) {
      const bool is_complex = header_.dtype.is_complex();
      warn("{}: it has no ORDER, so it is taken for {}; if that is wrong, give the order",
           file_.path().string(), is_complex ? "TFP" : "TPF");
      return is_complex ? "fp" : "pf";
    }
    const bool names_enough = order == "tfp" || order == "tpf" || order.empty() ||
                              (order == "tf" && npol == 1) || (order == "tp" && nchan == 1) ||
                              (order == "t" && nchan * npol == 1);
    if (!names_enough)
      fail("the order '{}' is not read: only TFP and TPF are",
           options.order.empty() ? keys.text("ORDER") : options.order);
    return order == "tpf" ? "pf" : "fp";
  }

  void read_standard_keys(const Keys& keys, const ReadOptions& options) {
    header_.dtype = stored_type(keys);
    stored_.big_endian =
        lower_case(keys.text("ENDIAN")) == "big" && header_.dtype.component_nbit() > 8;
    const Index nchan = keys.integer("NCHAN", 1).value_or(1);
    const Index npol = keys.integer("NPOL", 1).value_or(1);
    for (const char* key : {"NANT", "NBEAM"}) {
      if (keys.integer(key, 0) > 1)
        fail("its {} is {}, but only files of one are read", key, keys.text(key));
    }
    if (keys.integer("OBS_OVERLAP", 0) > 0)
      fail("its OBS_OVERLAP is {}, but files that overlap are not read", keys.text("OBS_OVERLAP"));
    header_.axes = {{"time"}, {.label = "freq", .length = nchan, .unit = "MHz"}, {"pol", npol}};
    header_.validate();
    if (const auto centre = keys.number("FREQ"), width = keys.number("BW"); centre && width) {
      header_.axes[1].scale = {*centre - *width / 2 + *width / (2 * nchan), *width / nchan};
      header_.sideband = *width < 0 ? -1 : 1;
    }

    std::optional<Rational> step = keys.number("TSAMP");
    if (!step && !options.sample_rate) fail("the header has no TSAMP: give the sample rate");
    step = step ? *step / 1'000'000 : 1 / Rational(*options.sample_rate);
    const std::string instrument = keys.text("INSTRUMENT");
    if (instrument == "MKBF" && options.order.empty()) {
      header_.axes.insert(header_.axes.begin() + 2,
                          {"fine_time", meerkat_heap_nsample, Scale{0, *step}, "s"});
      stored_.strides = dense_strides(header_.shape(1), {0, 3, 1, 2});
      *step *= meerkat_heap_nsample;
    } else if (options.order.empty() && npol > 1 &&
               (instrument == "CASPSR" || instrument == "UWB")) {
      fail("it is from {}, whose order of samples is not read", instrument);
    } else if (order_of(keys, options, nchan, npol) == "pf") {
      stored_.strides = dense_strides(header_.shape(1), {0, 2, 1});
    }
    set_times(start_of(keys), *step);

    for (const auto& [own, theirs] : {std::pair("source_name", "SOURCE"),
                                      {"telescope", "TELESCOPE"},
                                      {"machine", "INSTRUMENT"}}) {
      if (!keys.text(theirs).empty()) header_.keys[own] = keys.text(theirs);
    }
    if (const auto hours = keys.angle("RA"), degrees = keys.angle("DEC"); hours && degrees)
      header_.keys.insert(
          {{"raj", *hours}, {"raj_units", "h"}, {"dej", *degrees}, {"dej_units", "deg"}});
  }
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<DadaRecording>(std::move(file), options);
}

}  // namespace
}  // namespace dada

const FileFormat& dada_format() {
  static const FileFormat format{
      "dada", "DADA", {".dada"}, by_first_bytes<dada::matches>, dada::open, dada::make_sink, true};
  return format;
}

}  // namespace bifrost::detail
