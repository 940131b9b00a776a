#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_fields.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_header.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_writer.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bit>

namespace bifrost::detail::sigproc {
namespace {

enum DataType : std::uint8_t { filterbank = 1, time_series = 2, profile = 3 };

DType stored_type(DType input, std::optional<Index> asked) {
  const Index nbit =
      asked.value_or(input.is_floating() ? 32 : std::min(32, input.component_nbit()));
  if (nbit < 1 || nbit > 32 || !std::has_single_bit(static_cast<std::uint64_t>(nbit))) {
    fail("nbits is {}, but SIGPROC has 1, 2, 4, 8, 16 or 32", nbit);
  }
  if (nbit == 32) return "f32";
  return {input.is_floating() ? DType::Kind::unsigned_integer : input.kind(),
          static_cast<int>(nbit)};
}

/// The samples of one file. Packed ones that do not fill a byte wait for the next gulp.
class SampleWriter {
 public:
  SampleWriter(OutputFile& file, Value::Map fields, DType dtype, Narrowing& narrow)
      : file_(&file), fields_(std::move(fields)), dtype_(dtype), narrow_(&narrow) {
    file.write(format_header(fields_));
  }

  void write(const ArrayView& frames) {
    nframe_ += frames.shape()[0];
    for_each_chunk(frames, [&](const ArrayView& chunk) {
      Scratch scratch;
      const Shape order = natural_order(chunk.rank());
      ArrayView stored;
      if (narrow_->is_exact() && (dtype_.is_floating() || chunk.dtype() == dtype_)) {
        stored = converted(chunk, dtype_, order, scratch);
      } else {
        stored = scratch.array(dtype_, chunk.shape());
        (*narrow_)(chunk, stored);
      }
      if (dtype_.component_nbit() >= 8) return file_->write(stored.data(), stored.nbyte());
      const ArrayView wide = converted(stored, dtype_.with_nbit(8), order, scratch);
      unpacked_.insert(unpacked_.end(), wide.data(), wide.data() + wide.size());
      write_packed(std::ssize(unpacked_) / 8 * 8);
    });
  }

  void finish() {
    write_packed(std::ssize(unpacked_));
    if (!fields_.contains("nsamples")) return;
    fields_["nsamples"] = std::in_range<std::int32_t>(nframe_) ? nframe_ : 0;
    file_->overwrite(0, format_header(fields_));
  }

 private:
  void write_packed(Index count) {
    if (count == 0) return;
    Scratch scratch;
    const Index nbyte = divide_up(count * dtype_.component_nbit(), 8);
    std::byte* packed = scratch.bytes(nbyte);
    pack_bits(unpacked_.data(), dtype_.component_nbit(), true, packed, count);
    file_->write(packed, nbyte);
    unpacked_.erase(unpacked_.begin(), unpacked_.begin() + count);
  }

  OutputFile* file_;
  Value::Map fields_;
  DType dtype_;
  Narrowing* narrow_;
  std::vector<std::byte> unpacked_;
  Index nframe_ = 0;
};

class SigprocSink final : public FileSink {
 public:
  explicit SigprocSink(WriteOptions options) : FileSink("write_sigproc", std::move(options)) {}

 private:
  enum Position : std::uint8_t { beam, dispersion, time, pol, freq, phase };

  void begin(const Header& input) override {
    require_powers(input, "SIGPROC");
    dtype_ = stored_type(input.dtype, options().nbits);
    layout_ = Arrangement(input, {"beam", "dispersion", "time", "pol", "freq", "phase"}, "SIGPROC");
    const Header& header = layout_.header();
    times_ = times_of(header, "SIGPROC");
    kind_ = choose_kind();
    describe(header);
    writers_.clear();
    if (kind_ == profile) return;
    for_each_file([&](const Value::Map& fields, const std::string& part, Index, Index) {
      writers_.emplace_back(create(kind_ == filterbank ? ".fil" : ".tim", part), fields, dtype_,
                            narrowing());
    });
  }

  DataType choose_kind() const {
    if (layout_.has("phase")) return profile;
    const Header& header = layout_.header();
    const Index nchan = header.axes[freq].length;
    const std::string extension =
        lower_case(std::filesystem::path(options().filename).extension().string());
    if (extension == ".tim" && nchan > 1) {
      fail("{}: a time series has one channel, but the stream has {}", options().filename, nchan);
    }
    if (extension == ".fil") return filterbank;
    const bool dedispersed =
        nchan == 1 && (header.keys.contains("refdm") || layout_.has("dispersion"));
    return extension == ".tim" || !layout_.has("freq") || dedispersed ? time_series : filterbank;
  }

  void describe(const Header& header) {
    fields_ = fields_of(header, "SIGPROC");
    if (kind_ == filterbank) {
      for (const char* key : {"refdm", "period", "npuls"}) fields_.erase(key);
    }
    fields_["data_type"] = static_cast<int>(kind_);

    fields_["nbits"] = dtype_.component_nbit();
    if (dtype_.kind() == DType::Kind::signed_integer) fields_["signed"] = 1;
    if (kind_ == profile) fields_["nbins"] = header.axes[phase].length;
    // Only this can tell samples from the padding of the last byte.
    const Index frame_size =
        header.axes[pol].length * header.axes[freq].length * header.axes[phase].length;
    if (frame_size * dtype_.component_nbit() % 8 != 0) fields_["nsamples"] = 0;
  }

  template <class Visit>
  void for_each_file(const Visit& visit) const {
    const Axis& beams = layout_.header().axes[beam];
    const Axis& trials = layout_.header().axes[dispersion];
    for (Index b = 0; b < beams.length; ++b) {
      for (Index d = 0; d < trials.length; ++d) {
        Value::Map fields = fields_;
        std::string part;
        if (layout_.has("beam")) {
          fields["ibeam"] = b;
          fields["nbeams"] = beams.length;
          part = fmt::format(".{:06}of.{:06}", b + 1, beams.length);
        }
        if (const auto position = position_of_beam(beams.names.empty() ? "" : beams.names[b])) {
          fields["src_raj"] = to_packed_angle(position->hours);
          fields["src_dej"] = to_packed_angle(position->degrees);
        }
        if (layout_.has("dispersion")) {
          const double dm = trials.scale_in(trials.unit).at(d).to_double();
          if (kind_ != filterbank) fields["refdm"] = dm;
          part += fmt::format(".{:09.2f}", dm);
        }
        visit(fields, part, b, d);
      }
    }
  }

  static ArrayView frames_of(const ArrayView& data, Index b, Index d) {
    const ArrayView one = data.slice(beam, b, b + 1).slice(dispersion, d, d + 1);
    return one.transposed({time, beam, dispersion, pol, freq, phase});
  }

  void write(const ReadGulp& gulp) override {
    const ArrayView data = layout_.arrange(gulp.data());
    if (kind_ == profile) return write_profiles(data, gulp.first_frame());
    const Index ntrial = data.shape()[dispersion];
    for (Index i = 0; i < std::ssize(writers_); ++i)
      writers_[i].write(frames_of(data, i / ntrial, i % ntrial));
  }

  void write_profiles(const ArrayView& data, Index first_frame) {
    for (Index frame = 0; frame < data.shape()[time]; ++frame) {
      const Rational start = times_.at(first_frame + frame);
      fields_["tstart"] = mjd_from_unix(start).to_double();
      for_each_file([&](const Value::Map& fields, const std::string& part, Index b, Index d) {
        OutputFile& file = create(".tim", fmt::format("{}.{:017.6f}", part, start.to_double()));
        SampleWriter writer(file, fields, dtype_, narrowing());
        writer.write(frames_of(data, b, d).slice(0, frame, frame + 1));
        writer.finish();
        complete(file);
      });
    }
  }

  void finish() override {
    for (SampleWriter& writer : writers_) writer.finish();
  }

  Arrangement layout_;
  DType dtype_;
  Scale times_;
  DataType kind_ = filterbank;
  Value::Map fields_;
  std::vector<SampleWriter> writers_;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<SigprocSink>(std::move(options));
}

}  // namespace bifrost::detail::sigproc
