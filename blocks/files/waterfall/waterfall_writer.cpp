#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/waterfall/heat_map.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <cmath>

namespace bifrost::detail {
namespace {

/// Averages a stream of any length into a picture's worth of cells.
class WaterfallSink final : public FileSink {
 public:
  explicit WaterfallSink(WriteOptions options) : FileSink("write_waterfall", std::move(options)) {}

 private:
  struct Cell {
    double sum = 0;
    /// How many valid samples are in it.
    double weight = 0;
  };

  void begin(const Header& input) override {
    if (input.dtype.is_complex()) {
      fail(
          "a waterfall shows powers, but the stream is {}: use detect, or the spectrometer command",
          input.dtype.name());
    }
    layout_ = Arrangement(input, {"time", "pol", "freq"}, "a waterfall");
    nchan_ = layout_.header().axis("freq").length;
    ncolumn_ = std::min(nchan_, heat_map_width);
    cells_.clear();
    row_nframe_ = 1;
    nframe_ = 0;
    file_ = &create(".png");
  }

  Index first_channel(Index column) const { return divide_up(column * nchan_, ncolumn_); }

  void halve_rows() {
    for (Index i = 0; i < std::ssize(cells_) / 2; ++i) {
      const Index from = i / ncolumn_ * ncolumn_ + i;
      cells_[i] = {cells_[from].sum + cells_[from + ncolumn_].sum,
                   cells_[from].weight + cells_[from + ncolumn_].weight};
    }
    cells_.resize(cells_.size() / 2);
    row_nframe_ *= 2;
  }

  void add_spectrum(const float* spectrum, double valid_share) {
    if (nframe_ == row_nframe_ * heat_map_height) halve_rows();
    if (nframe_++ % row_nframe_ == 0) cells_.resize(cells_.size() + ncolumn_);
    Cell* row = &cells_[cells_.size() - ncolumn_];
    for (Index column = 0, channel = 0; column < ncolumn_; ++column) {
      for (const Index end = first_channel(column + 1); channel < end; ++channel) {
        if (!std::isfinite(spectrum[channel])) continue;
        row[column].sum += spectrum[channel];
        row[column].weight += valid_share;
      }
    }
  }

  void write(const ReadGulp& gulp) override {
    const int axis = gulp.header().frame_axis();
    for_each_chunk(layout_.arrange(gulp.data()).slice(1, 0, 1), [&](const ArrayView& frames) {
      Scratch scratch;
      const auto powers = converted(frames, "f32", {0, 1, 2}, scratch).values<const float>();
      for (Index i = 0; i < frames.shape()[0]; ++i) {
        add_spectrum(&powers[i * nchan_],
                     1 - missing_share(gulp.gaps(), gulp.box().with(axis, nframe_, 1)));
      }
    });
  }

  void describe_axes(HeatMap& map) const {
    const Axis& channels = layout_.header().axis("freq");
    map.columns = {"Channel", -0.5, static_cast<double>(nchan_) - 0.5};
    if (channels.scale && channels.scale->step != 0 && is_frequency_unit(channels.unit)) {
      const Scale hertz = channels.scale_in("Hz");
      const Rational highest = std::max(hertz.offset.abs(), hertz.at(nchan_).abs());
      const char* unit = highest >= 1'000'000 ? "MHz" : highest >= 10'000 ? "kHz" : "Hz";
      const Scale band = channels.scale_in(unit);
      map.columns = {fmt::format("Frequency ({})", unit), (band.offset - band.step / 2).to_double(),
                     (band.at(nchan_) - band.step / 2).to_double()};
    }
    const Index drawn_nframe = round_up(nframe_, row_nframe_);
    map.rows = {"Frame", 0, static_cast<double>(drawn_nframe)};
    const Axis& frames = layout_.header().axis("time");
    if (!frames.scale || !is_time_unit(frames.unit)) return;
    const Scale times = frames.scale_in("s");
    const double seconds = (times.step * drawn_nframe).to_double();
    map.rows =
        seconds < 1 ? PlotAxis{"Time (ms)", 0, seconds * 1e3} : PlotAxis{"Time (s)", 0, seconds};
    map.subtitle += fmt::format(", {:.6g} s apart", times.step.to_double());
    constexpr Index one_year = Index{365} * 86400;
    if (times.offset > one_year)
      map.subtitle += fmt::format(", from {} UTC", format_utc(times.offset).substr(0, 26));
  }

  void finish() override {
    const Header& header = layout_.header();
    HeatMap map;
    const Value& source = find(header.keys, "source_name");
    map.title = std::filesystem::path(header.name).filename().string();
    if (source.is_text() && source.as_text() != map.title)
      map.title = source.as_text() + "  (" + map.title + ")";
    map.subtitle = fmt::format("{} channel{}, {} samples", nchan_, nchan_ == 1 ? "" : "s", nframe_);
    describe_axes(map);
    if (const Index npol = header.axis("pol").length; npol > 1)
      map.subtitle += fmt::format("; the first of {} polarisations", npol);

    map.ncolumn = ncolumn_;
    const bool decibels = std::ranges::all_of(
        cells_, [](const Cell& cell) { return cell.weight <= 0 || cell.sum > 0; });
    map.value_label = decibels ? "Mean power (dB)" : "Mean value";
    for (const Cell& cell : cells_) {
      const double mean = cell.weight > 0 ? cell.sum / cell.weight : std::nan("");
      map.values.push_back(static_cast<float>(decibels ? 10 * std::log10(mean) : mean));
    }
    file_->write(draw_png(map));
  }

  Arrangement layout_;
  Index nchan_ = 1;
  Index ncolumn_ = 1;
  Index row_nframe_ = 1;
  Index nframe_ = 0;
  std::vector<Cell> cells_;
  OutputFile* file_ = nullptr;
};

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<WaterfallSink>(std::move(options));
}

}  // namespace

const FileFormat& waterfall_format() {
  static const FileFormat format{"waterfall", "PNG", {".png"}, nullptr, nullptr, make_sink};
  return format;
}

}  // namespace bifrost::detail
