#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/npy/npy_header.hpp>
#include <bifrost/blocks/files/npy/npy_writer.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost::detail::npy {
namespace {

class NpySink final : public FileSink {
 public:
  explicit NpySink(WriteOptions options) : FileSink("write_npy", std::move(options)) {}

 private:
  void begin(const Header& header) override {
    refuse_narrowing(".npy");
    const DType input = header.dtype;
    dtype_ = input.is_complex() ? input.as_floating()
                                : input.with_nbit(std::max(8, input.component_nbit()));
    order_ = with_slowest(natural_order(header.shape().rank()), header.frame_axis());
    shape_ = header.shape(0).permuted(order_);
    file_ = &create(".npy");
    refuse_pipe(*file_, ".npy");
    file_->write(format_header(dtype_, shape_));
  }

  void write(const ReadGulp& gulp) override {
    for_each_chunk(gulp.data().transposed(order_), [&](const ArrayView& frames) {
      Scratch scratch;
      const ArrayView stored = converted(frames, dtype_, natural_order(frames.rank()), scratch);
      file_->write(stored.data(), stored.nbyte());
    });
    shape_[0] += gulp.nframe();
    // So that a file that is never finished opens too.
    constexpr Index most_uncounted_nbyte = 64 << 10;
    uncounted_nbyte_ += gulp.data().nbyte();
    if (uncounted_nbyte_ >= most_uncounted_nbyte) finish();
  }

  void finish() override {
    file_->overwrite(0, format_header(dtype_, shape_));
    uncounted_nbyte_ = 0;
  }

  DType dtype_;
  Shape order_;
  Shape shape_;
  OutputFile* file_ = nullptr;
  Index uncounted_nbyte_ = 0;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<NpySink>(std::move(options));
}

}  // namespace bifrost::detail::npy
