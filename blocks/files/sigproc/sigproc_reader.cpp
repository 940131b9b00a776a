#include <bifrost/blocks/files/io/dense_recording.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_fields.hpp>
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
    const auto [start, step] = fields.times(options.sample_rate);
    set_times(start, step);

    const Index frame_nbit = checked_product(header_.shape(1).product(), stored_nbit_);
    stored_ = {dtype, parsed.nbyte, dense_strides(header_.shape(1)), stored_nbit_ < 8};
    // Programs that append to a file leave nsamples behind, so it is trusted only where it marks a
    // file as cut short, or padding in the last byte.
    const Index nbyte = file_.size() - parsed.nbyte;
    const Index claimed = fields.integer("nsamples").value_or(0);
    const bool trusted = claimed > 0 && claimed > (8 * nbyte - 8) / frame_nbit;
    count_frames(nbyte, frame_nbit, trusted ? std::optional(claimed) : std::nullopt);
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
