#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/guppi/block_index.hpp>
#include <bifrost/blocks/files/guppi/guppi_writer.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bit>
#include <cmath>
#include <numeric>

namespace bifrost::detail::guppi {
namespace {

constexpr Index default_block_nbit = Index{8} * (8 << 20);
constexpr Index least_frame_as_block = 1024;

using CardList = std::vector<std::pair<std::string_view, Value>>;

DType stored_type(DType input, std::optional<Index> asked) {
  if (!input.is_complex())
    fail(
        "GUPPI RAW holds complex voltages, but the stream is {}: real voltages fit in VDIF or "
        "DADA, "
        "and powers in SIGPROC, PSRFITS or FBH5",
        input.name());
  const Index nbit =
      asked.value_or(input.is_floating() ? 8 : std::clamp(input.component_nbit(), 4, 16));
  if (nbit == 2 && !input.is_floating()) {
    fail("2-bit samples are the levels +-1 and +-3.34, which cannot hold {}", input.name());
  }
  if (nbit == 2) return "cu2";
  if (nbit != 4 && nbit != 8 && nbit != 16)
    fail("nbits is {}, but GUPPI RAW has 2, 4, 8 or 16", nbit);
  return DType("ci8").with_nbit(static_cast<int>(nbit));
}

CardList observation_cards(const Value::Map& keys) {
  CardList cards{{"BACKEND", "GUPPI"},
                 {"OBS_MODE", "RAW"},
                 {"PKTFMT", "1SFA"},
                 {"TELESCOP", find(keys, "telescope")},
                 {"SRC_NAME", find(keys, "source_name")},
                 {"AZ", find(keys, "az_start")},
                 {"ZA", find(keys, "za_start")}};
  if (const auto position = sky_position(keys)) {
    cards.insert(cards.end(), {{"RA", position->hours * 15},
                               {"DEC", position->degrees},
                               {"RA_STR", sexagesimal(position->hours, "")},
                               {"DEC_STR", sexagesimal(position->degrees, "+")}});
  }
  return cards;
}

// Each value becomes the code of the nearest level.
void to_two_bit_codes(const ArrayView& in, const ArrayView& out, double scale) {
  constexpr float threshold = (two_bit_levels[0] + two_bit_levels[1]) / 2;
  Scratch scratch;
  const ArrayView codes = scratch.array("cf32", in.shape());
  convert(in, codes, {.scale = scale});
  for (float& value : codes.values<float>()) {
    value = static_cast<float>(int{value < threshold} + int{value < 0} + int{value <= -threshold});
  }
  convert(codes, out);
}

class GuppiSink final : public FileSink {
 public:
  explicit GuppiSink(WriteOptions options) : FileSink("write_guppi_raw", std::move(options)) {}

 private:
  enum Position : std::uint8_t { time, freq, fine_time, pol };

  void begin(const Header& input) override {
    const DType dtype = stored_type(input.dtype, options().nbits);
    layout_ = Arrangement(input, {"time", "freq", "fine_time", "pol"}, "GUPPI RAW");
    const Shape shape = layout_.header().shape(1);
    if (shape[pol] > 2)
      fail("GUPPI RAW has 1 or 2 polarisations, but the stream is {}", input.summary());
    if (options().blocks_per_file.value_or(1) < 1) fail("blocks_per_file must be at least 1");
    sample_nbit_ = shape[freq] * shape[pol] * dtype.element_nbit();
    const Index nsample = block_nsample(shape[fine_time]);
    if (nsample < 1 || nsample * shape[pol] * dtype.element_nbit() % 8 != 0) {
      fail("block_nsample is {}, but must be positive and fill whole bytes", nsample);
    }
    block_ = Array(dtype, {shape[freq], nsample, shape[pol]});
    packet_nsample_ = std::gcd(nsample, 32);
    describe(layout_.header());
    filled_ = nblock_ = nskipped_ = 0;
    lost_.clear();
    open_file();
  }

  Index block_nsample(Index frame_nsample) const {
    if (options().block_nsample) return *options().block_nsample;
    if (frame_nsample >= least_frame_as_block) return frame_nsample;
    const auto fitting = static_cast<std::uint64_t>(default_block_nbit / sample_nbit_);
    const Index usual = std::max(least_frame_as_block, static_cast<Index>(std::bit_floor(fitting)));
    const Index even = largest_divisor(options().expected_nsample.value_or(0), usual, 2);
    return even >= least_frame_as_block ? even : usual;
  }

  void describe(const Header& header) {
    const Scale times = sample_times_of(header, "GUPPI RAW");
    const Axis& channels = header.axes[freq];
    Scale band{0, header.sideband / (times.step * 1'000'000)};
    if (channels.scale) {
      band = channels.scale_in("MHz");
    } else if (const auto from_keys = band_from_keys(header)) {
      band.offset = from_keys->offset;
    }
    if (channels.length == 1) band.step = band.step.abs() * header.sideband;
    if ((band.step < 0) != (header.sideband < 0)) {
      fail("GUPPI RAW needs channels in the order of their sideband, but these are reversed");
    }
    const Index day = mjd_from_unix(times.offset).floor();
    const Rational second = times.offset - unix_from_mjd(day);
    cards_ = observation_cards(header.keys);
    cards_.insert(
        cards_.end(),
        {{"OBSFREQ", (band.offset + band.step * Rational(channels.length - 1, 2)).to_double()},
         {"OBSBW", (band.step * channels.length).to_double()},
         {"CHAN_BW", band.step.to_double()},
         {"OBSNCHAN", channels.length},
         {"NPOL", header.axes[pol].length == 2 ? 4 : 1},
         {"NBITS", block_.dtype().component_nbit()},
         {"TBIN", times.step.to_double()},
         {"STT_IMJD", day},
         {"STT_SMJD", second.floor()},
         {"STT_OFFS", (second - second.floor()).to_double()},
         {"OVERLAP", 0},
         {"PKTSIZE", packet_nsample_ * sample_nbit_ / 8}});
  }

  void open_file() {
    const auto limit = options().blocks_per_file;
    file_ = &create(".raw", limit ? fmt::format(".{:04}", nblock_ / *limit) : "");
  }

  void write_cards(Index nsample) {
    CardList cards = cards_;
    cards.emplace_back("BLOCSIZE", nsample * sample_nbit_ / 8);
    cards.emplace_back("PKTIDX", nblock_ * block_.shape()[1] / packet_nsample_);
    if (nsample == block_.shape()[1]) cards.emplace_back("PIPERBLK", nsample / packet_nsample_);
    file_->write(format_cards(cards));
  }

  void note_lost_samples(const ReadGulp& gulp) {
    const int axis = gulp.header().frame_axis();
    const Index frame_nsample = layout_.header().axes[fine_time].length;
    for (const Gap& gap : gulp.gaps()) {
      if (gap.missing < 1 ||
          gap.box != gulp.box().with(axis, gap.box.begin[axis], gap.box.extent[axis]))
        continue;
      const Range samples{gap.box.begin[axis] * frame_nsample, gap.box.end(axis) * frame_nsample};
      if (lost_.empty() || lost_.back().end != samples.begin) lost_.push_back(samples);
      lost_.back().end = samples.end;
    }
  }

  // A jump in PKTIDX is the format's own way to say that blocks were lost.
  bool skip_lost_block() {
    const Range samples{nblock_ * block_.shape()[1], (nblock_ + 1) * block_.shape()[1]};
    std::erase_if(lost_, [&](const Range& range) { return range.end < samples.end; });
    const bool opens_file = nblock_ % options().blocks_per_file.value_or(nblock_ + 1) == 0;
    if (opens_file || lost_.empty() || lost_.front().begin > samples.begin ||
        nskipped_ == most_missing_blocks)
      return false;
    ++nskipped_;
    ++nblock_;
    filled_ = 0;
    return true;
  }

  // `samples` is [freq, sample, pol].
  void write_block(const ArrayView& samples) {
    if (skip_lost_block()) return;
    nskipped_ = 0;
    if (nblock_ > 0 && nblock_ % options().blocks_per_file.value_or(nblock_ + 1) == 0) {
      complete(*file_);
      open_file();
    }
    write_cards(samples.shape()[1]);
    const Array compact = samples.is_contiguous() ? Array() : Array(samples);
    file_->write(samples.is_contiguous() ? samples.data() : compact.data(), samples.nbyte());
    ++nblock_;
    filled_ = 0;
  }

  void add_samples(const ArrayView& samples) {
    const Index capacity = block_.shape()[1];
    if (filled_ == 0 && samples.shape() == block_.shape() && samples.dtype() == block_.dtype() &&
        samples.is_contiguous() && narrowing().is_exact()) {
      return write_block(samples);
    }
    const Index chunk = std::max<Index>(64, (Index{1} << 17) / samples.shape()[0]);
    for (Index done = 0; done < samples.shape()[1];) {
      const Index count = std::min({samples.shape()[1] - done, capacity - filled_, chunk});
      const ArrayView from = samples.slice(1, done, done + count);
      const ArrayView into = block_.slice(1, filled_, filled_ + count);
      block_.dtype().is_unsigned() ? to_two_bit_codes(from, into, narrowing().scale())
                                   : narrowing()(from, into);
      done += count;
      filled_ += count;
      if (filled_ == capacity) write_block(block_);
    }
  }

  void write(const ReadGulp& gulp) override {
    note_lost_samples(gulp);
    const ArrayView data = layout_.arrange(gulp.data()).transposed({freq, time, fine_time, pol});
    if (const auto all = data.merged(1)) return add_samples(*all);
    for (Index frame = 0; frame < gulp.nframe(); ++frame) {
      if (const auto one = data.slice(1, frame, frame + 1).merged(1)) add_samples(*one);
    }
  }

  // Each header states the size of its own block, so the last may be short.
  void finish() override {
    if (filled_ * block_.shape()[2] * block_.dtype().element_nbit() % 8 != 0) {
      warn("{}: the last sample is half a byte, and is left out", file_->path().string());
      --filled_;
    }
    if (filled_ > 0) write_block(block_.slice(1, 0, filled_));
    if (nblock_ == 0) write_cards(block_.shape()[1]);
  }

  Arrangement layout_;
  CardList cards_;
  Index sample_nbit_ = 0;
  Index packet_nsample_ = 1;
  /// [freq, sample, pol]
  Array block_;
  Index filled_ = 0;
  Index nblock_ = 0;
  /// Samples that are lost entirely, and how many blocks in a row were left out for that.
  std::vector<Range> lost_;
  Index nskipped_ = 0;
  OutputFile* file_ = nullptr;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<GuppiSink>(std::move(options));
}

}  // namespace bifrost::detail::guppi
