#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/dada/dada_writer.hpp>
#include <bifrost/blocks/files/dada/encoding.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::dada {
namespace {

class DadaSink final : public FileSink {
 public:
  explicit DadaSink(WriteOptions options) : FileSink("write_dada", std::move(options)) {}

 private:
  void begin(const Header& input) override {
    dtype_ = stored_type(input.dtype);
    encoding_ = encoding_of(input, dtype_, options().order);
    nbyte_ = 0;
    file_ = &create(".dada");
    file_->write(padded_header());
  }

  DType stored_type(DType input) const {
    if (!options().nbits) return input;
    const Index nbit = *options().nbits;
    if (nbit != 8 && nbit != 16 && nbit != 32 && nbit != 64)
      fail("nbits is {}, but DADA is written with 8, 16, 32 or 64", nbit);
    const DType::Kind kind = nbit >= 32            ? DType::Kind::floating
                             : input.is_unsigned() ? input.kind()
                                                   : DType::Kind::signed_integer;
    return {kind, static_cast<int>(nbit), input.is_complex()};
  }

  // Its size does not depend on the count of bytes, so it can be rewritten when that is known.
  std::string padded_header() const {
    constexpr Index longest_number = std::numeric_limits<Index>::max();
    const Index size =
        round_up(std::ssize(header_text(encoding_.keys, longest_number, longest_number)) + 1,
                 usual_header_nbyte);
    std::string text = header_text(encoding_.keys, size, nbyte_);
    text.resize(size);
    return text;
  }

  void write(const ReadGulp& gulp) override {
    for_each_chunk(gulp.data().transposed(encoding_.order), [&](const ArrayView& frames) {
      Scratch scratch;
      const bool is_kept = frames.dtype() == dtype_ && narrowing().is_exact();
      const ArrayView dense =
          is_kept && frames.is_contiguous() ? frames : scratch.array(dtype_, frames.shape());
      if (!is_kept)
        narrowing()(frames, dense);
      else if (!frames.is_contiguous())
        copy_on_host(frames, dense);
      file_->write(dense.data(), dense.nbyte());
      nbyte_ += dense.nbyte();
    });
  }

  void finish() override {
    if (!OutputFile::is_stream(file_->path())) file_->overwrite(0, padded_header());
  }

  DType dtype_;
  Encoding encoding_;
  Index nbyte_ = 0;
  OutputFile* file_ = nullptr;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<DadaSink>(std::move(options));
}

}  // namespace bifrost::detail::dada
