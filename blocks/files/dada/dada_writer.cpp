#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/dada/dada_keys.hpp>
#include <bifrost/blocks/files/dada/dada_writer.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/array/axis_order.hpp>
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
    order_ = with_slowest(natural_order(input.shape().rank()), input.frame_axis());
    Header stored = Arrangement::frames_first(input).header();
    keys_.clear();
    if (const auto merged = with_one_time_axis(input)) {
      order_ = time_major_order(input);
      stored = *merged;
      keys_.emplace_back(fine_nsample_key, std::to_string(input.axis("fine_time").length));
    }
    stored.gulp_nframe = 0;
    stored.dtype = dtype_ = stored_type(input.dtype);
    const Shape storage = storage_order_for(stored, options().order);
    if (storage != natural_order(storage.rank())) {
      keys_.emplace_back(axes_key, options().order);
      const int merged = order_.rank() - storage.rank();
      std::swap(order_[stored.index_of("freq") + merged], order_[stored.index_of("pol") + merged]);
    }
    keys_.emplace_back(own_header_key, own_header_value(stored));
    const KeyList standard = standard_keys(stored, storage);
    keys_.insert(keys_.begin(), standard.begin(), standard.end());

    nbyte_ = 0;
    file_ = &create(".dada");
    file_->write(header_text());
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

  // Nothing if there is no fine_time, or if its samples do not run on from frame to frame.
  static std::optional<Header> with_one_time_axis(const Header& input) {
    if (!input.has_axis("fine_time") || input.axis("fine_time").length == streamed)
      return std::nullopt;
    Header moved = input;
    const Shape order = time_major_order(input);
    for (int i = 0; i < order.rank(); ++i) moved.axes[i] = input.axes[order[i]];
    try {
      Header merged = views::merge_axes(0, 1)(moved);
      if (merged.axes[0].scale || !moved.axes[0].scale) return merged;
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // Its size does not depend on the count of bytes, so it can be rewritten when that is known.
  std::string header_text() const {
    std::string lines;
    for (const auto& [key, value] : keys_) lines += fmt::format("{:<16} {}\n", key, value);
    constexpr Index start_nbyte = 256;
    const Index size = round_up(start_nbyte + std::ssize(lines), usual_header_nbyte);
    std::string text = fmt::format(
        "HEADER           DADA\nHDR_VERSION      1.0\nHDR_SIZE         {}\nDADA_VERSION     1.0\n"
        "FILE_SIZE        {}\nOBS_OFFSET       0\nINSTRUMENT       Bifrost\n{}# end of header\n",
        size, nbyte_, lines);
    text.resize(size);
    return text;
  }

  void write(const ReadGulp& gulp) override {
    for_each_chunk(gulp.data().transposed(order_), [&](const ArrayView& frames) {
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
    if (!OutputFile::is_stream(file_->path())) file_->overwrite(0, header_text());
  }

  Shape order_;
  DType dtype_;
  KeyList keys_;
  Index nbyte_ = 0;
  OutputFile* file_ = nullptr;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<DadaSink>(std::move(options));
}

}  // namespace bifrost::detail::dada
