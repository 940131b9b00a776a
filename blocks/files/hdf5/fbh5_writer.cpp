#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/hdf5/fbh5_writer.hpp>
#include <bifrost/blocks/files/hdf5/hdf5_library.hpp>
#include <bifrost/blocks/files/sigproc/sigproc_fields.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/arithmetic.hpp>

namespace bifrost::detail::hdf5 {
namespace {

// Other programs tell the type by its size alone.
DType stored_type(DType input, std::optional<Index> asked) {
  const Index nbit =
      asked.value_or(input.is_unsigned() ? std::clamp(input.component_nbit(), 8, 32) : 32);
  if (nbit != 8 && nbit != 16 && nbit != 32) fail("nbits is {}, but FBH5 has 8, 16 or 32", nbit);
  return nbit == 32 ? "f32" : nbit == 16 ? "u16" : "u8";
}

Value::Map attributes_of(const Header& header, DType dtype) {
  Value::Map fields = sigproc::fields_of(header, "FBH5");
  if (!fields.contains("fch1"))
    fail(
        "FBH5 needs the frequencies, but the stream has none: give them (--first-mhz, --step-mhz)");
  fields.insert({{"foff", 0.0}, {"data_type", 1}, {"nbits", dtype.component_nbit()}});
  if (const auto position = sky_position(header.keys)) {
    fields["src_raj"] = position->hours;
    fields["src_dej"] = position->degrees;
  }
  return fields;
}

class Fbh5Sink final : public FileSink {
 public:
  explicit Fbh5Sink(WriteOptions options) : FileSink("write_fbh5", std::move(options)) {}

 private:
  void begin(const Header& input) override {
    require_powers(input, "FBH5");
    layout_ = Arrangement(input, {"time", "pol", "freq"}, "FBH5");
    dtype_ = stored_type(input.dtype, options().nbits);
    const Shape frame = layout_.header().shape(1);
    const NewFile plan{dtype_,
                       choose_chunk(frame),
                       frame[1],
                       frame[2],
                       attributes_of(layout_.header(), dtype_),
                       options().compress};
    const Library& calls = library();
    file_ = &create(".h5");
    refuse_pipe(*file_, "FBH5");
    if (OutputFile::is_stream(file_->path())) return;
    // By descriptor, since the draft's name is not ours to know.
    writer_ = naming_the_file(
        [&] { return calls.create(fmt::format("/proc/self/fd/{}", file_->descriptor()), plan); });
  }

  // About a mebibyte of whole spectra, or of a part of one.
  Shape choose_chunk(const Shape& frame) const {
    const Index size = (Index{8} << 20) / dtype_.component_nbit();
    const Index most = std::max<Index>(1, size / frame.product());
    const Index expected = std::max<Index>(1, options().expected_nsample.value_or(most));
    return {divide_up(expected, divide_up(expected, most)), most > 1 ? frame[1] : 1,
            divide_up(frame[2], divide_up(frame[2], size))};
  }

  template <class Action>
  std::invoke_result_t<Action> naming_the_file(const Action& action) const {
    return concerning(file_->path().string() + ": cannot write it", action);
  }

  void write(const ReadGulp& gulp) override {
    for_each_chunk(layout_.arrange(gulp.data()), [&](const ArrayView& frames) {
      Scratch scratch;
      const bool is_ready =
          frames.dtype() == dtype_ && frames.is_contiguous() && narrowing().is_exact();
      const ArrayView stored = is_ready ? frames : scratch.array(dtype_, frames.shape());
      if (!is_ready) narrowing()(frames, stored);
      if (!writer_) return;
      // HDF5 cannot close a file on a full disk. It may yet need a whole chunk, and its indices.
      constexpr Index spare_nbyte = 5 << 19;
      file_->reserve(stored.nbyte() + stored.nbyte() / 8 + spare_nbyte);
      naming_the_file([&] { writer_->append(stored); });
    });
  }

  void finish() override {
    if (const auto writer = std::move(writer_)) naming_the_file([&] { writer->close(); });
  }

  void abandon() noexcept override { writer_.reset(); }

  Arrangement layout_;
  DType dtype_;
  OutputFile* file_ = nullptr;
  std::unique_ptr<Writer> writer_;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<Fbh5Sink>(std::move(options));
}

}  // namespace bifrost::detail::hdf5
