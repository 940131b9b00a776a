#include <bifrost/blocks/antennas/array_blocks.hpp>
#include <bifrost/blocks/antennas/sky_image.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/io/output_file.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>

namespace bifrost {
namespace detail {
namespace {

class ImageSink final : public SinkBlock {
 public:
  explicit ImageSink(const WriteImageOptions& options)
      : file_(std::filesystem::path(options.path) / options.filename),
        is_numbered_(options.numbered) {
    const std::string extension = lower_case(file_.extension().string());
    if (extension != ".fits" && extension != ".fit" && extension != ".png")
      fail("{}: an image goes to a .fits or a .png file", file_.string());
    encode_ = extension == ".png" ? png_of : fits_of;
  }

  std::string type() const override { return "write_image"; }

  void on_sequence(const Header& input) override {
    const auto has_scale = [&](const char* label) {
      return input.has_axis(label) && input.axis(label).scale.value_or(Scale{0, 0}).step != 0;
    };
    if (!has_scale("l") || !has_scale("m") || input.dtype.is_complex())
      fail(
          "it needs images as the image block gives them, real [time, pol, freq, m, l], but got {}",
          input.summary());
    layout_ = Arrangement(input, {"time", "pol", "freq", "m", "l"}, "an image");
    require_usable_folder(absolute(file_).parent_path());
    claim_output(next_file());
    Shape shape = layout_.header().shape();
    shape.erase(0);
    pixels_ = Array("f32", shape);
    // What the format needs and the stream lacks is said before data flow.
    encode_({layout_.header(), 0, pixels_});
  }

  void on_data(const ReadGulp& in) override {
    std::vector<Gap> gaps;
    for (const Gap& gap : in.gaps()) gaps.push_back({layout_.arrange(gap.box), gap.missing});
    const ArrayView frame = pixels_.reinterpreted("f32", layout_.header().shape(1));
    for (Index i = 0; i < in.nframe(); ++i) {
      convert(layout_.arrange(in.data()).slice(0, i, i + 1), frame);
      const Box box = Box::whole(frame.shape()).with(0, in.first_frame() + i, 1);
      if (!gaps.empty()) blank_what_is_lost(valid_shares(gaps, box));
      const std::filesystem::path path = next_file();
      claim_output(path);
      if (std::error_code told_below; nimage_ == 0)
        create_directories(path.parent_path(), told_below);
      OutputFile file(path);
      file.write(encode_({layout_.header(), box.begin[0], pixels_, 1 - missing_share(gaps, box)}));
      file.commit();
      ++nimage_;
    }
  }

  /// A blank image stands in, so that numbers keep step with time.
  void on_lost_data(const ReadGulp& in) override { on_data(in); }

 private:
  std::filesystem::path next_file() const {
    if (!is_numbered_) return file_;
    return std::filesystem::path(file_).replace_extension(
        fmt::format("{:06}{}", nimage_, file_.extension().string()));
  }

  void blank_what_is_lost(const Array& shares) const {
    const std::span values = pixels_.values<float>();
    std::ranges::transform(
        values, shares.values<float>(), values.begin(),
        [](float value, float share) { return share > 0 ? value : std::nanf(""); });
  }

  std::filesystem::path file_;
  bool is_numbered_;
  std::string (*encode_)(const SkyImage& image);
  Arrangement layout_;
  Array pixels_;
  Index nimage_ = 0;
};

const Registration write_image_type =
    Declare<WriteImageOptions>(
        "write_image", BlockKind::sink,
        "Writes each image of the sky as FITS, with its coordinates, or as PNG.")
        .optional("filename", &WriteImageOptions::filename,
                  "Its extension, .fits or .png, chooses the format")
        .optional("path", &WriteImageOptions::path, "The folder")
        .optional("numbered", &WriteImageOptions::numbered,
                  "Name them sky.000000.fits and so on; otherwise each replaces the last")
        .made_by(write_image_block);

}  // namespace
}  // namespace detail

std::unique_ptr<Block> write_image_block(const WriteImageOptions& options) {
  return std::make_unique<detail::ImageSink>(options);
}

}  // namespace bifrost
