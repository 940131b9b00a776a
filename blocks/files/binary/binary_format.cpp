// Bare samples, with no header.

#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_blocks.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/io/dense_recording.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <ranges>

namespace bifrost::detail {
namespace binary {
namespace {

// Reads "ci8,freq=64,pol=2".
Header header_from(std::string_view layout) {
  const std::size_t type_end = std::min(layout.find(','), layout.size());
  Header header{DType(trim(layout.substr(0, type_end))), {{"time"}}};
  for (const auto piece : std::views::split(layout.substr(type_end), ',')) {
    const std::string_view axis = trim({piece.begin(), piece.end()});
    if (axis.empty()) continue;
    const std::size_t sign = axis.find('=');
    const auto length = sign == axis.npos ? std::nullopt : parse_integer(axis.substr(sign + 1));
    if (length.value_or(0) < 1)
      fail("'{}' is no axis: write the layout as in ci8,freq=64,pol=2", axis);
    header.axes.push_back({std::string(trim(axis.substr(0, sign))), *length});
  }
  header.validate();
  // The original's names, for a stream of nameless gulps.
  if (header.has_axis("gulped")) {
    header.axes[0].label = "streamed";
    for (Axis& axis : header.axes) axis.scale = Scale{0, 1};
  }
  return header;
}

class BinaryRecording final : public DenseRecording {
 public:
  BinaryRecording(InputFile file, const ReadOptions& options)
      : DenseRecording("binary", std::move(file)) {
    adopt_header(header_from(options.binary));
    if (options.sample_rate) set_times(std::nullopt, 1 / Rational(*options.sample_rate));
    stored_ = {header_.dtype, 0, dense_strides(header_.shape(1))};
    count_frames(file_.size(), header_.frame_nbit(), std::nullopt);
    if (header_.frame_nbit() % 8 != 0) header_.dtype = header_.dtype.with_nbit(8);
  }
};

class BinarySink final : public FileSink {
 public:
  explicit BinarySink(WriteOptions options) : FileSink("binary_write", std::move(options)) {}

 private:
  void begin(const Header& header) override {
    refuse_narrowing("bare samples");
    order_ = with_slowest(natural_order(header.shape().rank()), header.frame_axis());
    std::filesystem::path path = choose_path("." + options().file_ext);
    // As in the original, what came from a file goes beside it.
    if (std::error_code absent; options().path.empty() && options().filename.empty() &&
                                std::filesystem::is_regular_file(header.name, absent))
      path = std::filesystem::path(header.name).parent_path() / path;
    file_ = &create_at(path);
  }

  void write(const ReadGulp& gulp) override {
    for_each_chunk(gulp.data().transposed(order_), [&](const ArrayView& frames) {
      Scratch scratch;
      const ArrayView dense = densified(frames, natural_order(frames.rank()), scratch);
      file_->write(dense.data(), dense.nbyte());
    });
  }

  Shape order_;
  OutputFile* file_ = nullptr;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<BinaryRecording>(std::move(file), options);
}

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<BinarySink>(std::move(options));
}

}  // namespace
}  // namespace binary

ReadOptions binary_options(Index gulp_size, Index gulp_nframe, DType dtype) {
  if (gulp_size < 1) fail("gulp_size is {}, but must be at least 1", gulp_size);
  return {.gulp_nframe = gulp_nframe,
          .binary = fmt::format("{},gulped={}", dtype.name(), gulp_size)};
}

const FileFormat& binary_format() {
  static const FileFormat format{"binary", "bare samples", {".bin"},
                                 nullptr,  binary::open,   binary::make_sink};
  return format;
}

}  // namespace bifrost::detail
