#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/guppi/block_index.hpp>
#include <bifrost/blocks/files/guppi/guppi_writer.hpp>
#include <bifrost/blocks/files/io/file_set.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <cmath>
#include <numeric>

namespace bifrost::detail {
namespace guppi {
namespace {

// Reads "-08:47:43.7".
std::optional<double> parse_sexagesimal(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  double total = 0;
  for (const double unit : {1.0, 60.0, 3600.0}) {
    const auto colon = text.find(':');
    const auto part = parse_number(text.substr(0, colon));
    if (!part) return std::nullopt;
    total += std::abs(*part) / unit;
    text.remove_prefix(colon == std::string_view::npos ? text.size() : colon + 1);
  }
  return sign * total;
}

Value::Map standard_keys(const Cards& cards, const std::filesystem::path& path) {
  Value::Map keys{{"rawdatafile", path.filename().string()}, {"coord_frame", "topocentric"}};
  // These only describe the data, so one that cannot be read is left out.
  const auto number = [&](std::string_view card) {
    return parse_number(cards.text(card).value_or(""));
  };
  for (const auto& [card, key] :
       {std::pair{"SRC_NAME", "source_name"}, {"TELESCOP", "telescope"}, {"BACKEND", "machine"}}) {
    if (const auto text = cards.text(card)) keys[key] = *text;
  }
  for (const auto& [card, key] : {std::pair{"AZ", "az_start"}, {"ZA", "za_start"}}) {
    if (const auto angle = number(card)) keys[key] = *angle;
  }
  auto hours = parse_sexagesimal(cards.text("RA_STR").value_or(""));
  auto degrees = parse_sexagesimal(cards.text("DEC_STR").value_or(""));
  if (const auto right_ascension = number("RA"); !hours && right_ascension)
    hours = *right_ascension / 15;
  if (!degrees) degrees = number("DEC");
  if (hours && degrees) {
    keys.insert({{"raj", *hours}, {"dej", *degrees}, {"raj_units", "h"}, {"dej_units", "deg"}});
  }
  return keys;
}

/// The blocks of one or more files, as one run of samples with zeros where blocks are missing.
class GuppiRecording final : public JoinableRecording {
 public:
  GuppiRecording(InputFile file, bool is_growing)
      : JoinableRecording("guppi", file.path()), index_(file), is_growing_(is_growing) {
    files_.add(std::move(file));
    const Geometry& geometry = index_.geometry;
    stored_nbit_ = geometry.nbit;
    header_.dtype = geometry.nbit == 2 ? DType("cf32") : DType("ci8").with_nbit(geometry.nbit);
    header_.sideband = geometry.channel_width < 0 ? -1 : 1;
    header_.keys = standard_keys(index_.first_cards, paths_.front());
    header_.axes = {
        {"time"},
        {"freq", geometry.nchan, Scale{geometry.first_frequency, geometry.channel_width}, "MHz"},
        {"fine_time", 1, Scale{0, geometry.sample_time}, "s"},
        {"pol", geometry.npol}};
    choose_frames();
  }

  Shape storage_order() const override {
    return index_.geometry.time_slowest ? Shape{0, 2, 1, 3} : Shape{1, 0, 2, 3};
  }

  std::string obstacle_to(const JoinableRecording& other) const override {
    const auto* next = dynamic_cast<const GuppiRecording*>(&other);
    if (next == nullptr) return JoinableRecording::obstacle_to(other);
    if (next->index_.geometry != index_.geometry) return "its band or sample format differs";
    if (next->index_.blocks.empty()) return "";
    const Rational jump = samples_until(*next) - next_sample();
    const bool same_scan = next->index_.scan_start == index_.scan_start;
    const Index allowed = same_scan ? most_missing_blocks * index_.block_nsample : 0;
    const Rational tolerance(1, 1000);
    if (jump >= -tolerance && jump <= allowed + tolerance &&
        (jump - jump.round()).abs() <= tolerance)
      return "";
    return time_obstacle(jump * index_.geometry.sample_time);
  }

  Pointer joined(Pointer self, Pointer other) override {
    auto& next = dynamic_cast<GuppiRecording&>(*other);
    for (BlockEntry block : next.index_.blocks) {
      block.file = files_.size();
      block.first_sample += samples_until(next).round();
      index_.blocks.push_back(block);
    }
    files_.add(next.files_.take(0));
    paths_.push_back(next.paths_.front());
    is_growing_ = next.is_growing_;
    choose_frames();
    return self;
  }

  void rest() override { files_.keep_open({}); }

  void keep_frames_of(const Header& earlier) override {
    const Index nsample = earlier.axes[fine_time].length;
    if (const Index spare = nframe_ * frame_nsample() % nsample; spare > 0 && !is_growing_)
      warn("{}: its last {} samples fill no frame, and are ignored", paths_.back().string(), spare);
    set_frames(nsample);
  }

  void will_read(Range frames) override {
    const std::size_t first = block_reaching(frames.begin * frame_nsample())->file;
    const std::size_t last = block_reaching(frames.end * frame_nsample() - 1)->file;
    files_.keep_open(first, last + 1);
  }

  void read(const Box& box, const ArrayView& out) const override {
    if (box.extent[fine_time] < frame_nsample() && box.extent[time] > 1) {
      for (Index i = 0; i < box.extent[time]; ++i) {
        read(box.with(time, box.begin[time] + i, 1), out.slice(time, i, i + 1));
      }
      return;
    }
    // In either storage order the two time axes of `out` are neighbours.
    const Shape& strides = out.strides();
    const Index nsample = box.extent[time] * box.extent[fine_time];
    const ArrayView samples = out.restrided({nsample, box.extent[freq], box.extent[pol]},
                                            {strides[fine_time], strides[freq], strides[pol]});
    const Index first = box.begin[time] * frame_nsample() + box.begin[fine_time];
    for_each_run({first, first + nsample}, [&](Range run, const BlockEntry* block) {
      const ArrayView part = samples.slice(0, run.begin - first, run.end - first);
      if (block == nullptr) return fill_zero(part);
      read_block(*block, {run.begin - block->first_sample, box.begin[freq], box.begin[pol]}, part);
    });
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    const Index n = frame_nsample();
    const Box all = Box::whole(header_.shape(1));
    for_each_run({frames.begin * n, frames.end * n}, [&](Range run, const BlockEntry* block) {
      if (block == nullptr) gaps.push_back({all.with(time, run.begin / n, run.size() / n)});
    });
  }

 private:
  enum Position : std::uint8_t { time, freq, fine_time, pol };

  Index frame_nsample() const { return header_.axes[fine_time].length; }
  Index next_sample() const {
    return index_.blocks.empty() ? 0 : index_.blocks.back().end_sample() - index_.geometry.overlap;
  }
  Rational samples_until(const GuppiRecording& next) const {
    // A file of one block cannot show what PKTIDX counts, but the scan before it can.
    if (next.index_.blocks.size() == 1 && next.index_.scan_start == index_.scan_start &&
        index_.samples_per_packet != 0) {
      return index_.samples_per_packet * (Rational(next.index_.first_packet) - index_.first_packet);
    }
    return (next.index_.start - index_.start) / index_.geometry.sample_time;
  }

  // A frame is a block, unless overlap or uneven blocks need shorter frames to hold every sample.
  void choose_frames() {
    for (; nblock_seen_ < index_.blocks.size(); ++nblock_seen_) {
      const BlockEntry& block = index_.blocks[nblock_seen_];
      common_nsample_ = std::gcd(common_nsample_, std::gcd(block.first_sample, block.nsample));
    }
    set_frames(std::gcd(common_nsample_, is_growing_ ? index_.geometry.overlap : 0));
  }

  void set_frames(Index nsample) {
    header_.axes[fine_time].length = nsample;
    nframe_ = index_.blocks.empty() ? 0 : index_.blocks.back().end_sample() / nsample;
    const Rational step = index_.geometry.sample_time * nsample;
    set_times(index_.start, step);
    has_start_time_ = index_.scan_start.has_value();
  }

  // The first block that ends after `sample`, so a repeated sample comes from its earlier block.
  std::vector<BlockEntry>::const_iterator block_reaching(Index sample) const {
    return std::ranges::upper_bound(index_.blocks, sample, {}, &BlockEntry::end_sample);
  }

  template <class Visit>
  void for_each_run(Range samples, const Visit& visit) const {
    for (Index sample = samples.begin; sample < samples.end;) {
      const BlockEntry& block = *block_reaching(sample);
      const bool missing = sample < block.first_sample;
      const Index end = std::min(samples.end, missing ? block.first_sample : block.end_sample());
      visit(Range{sample, end}, missing ? nullptr : &block);
      sample = end;
    }
  }

  // Positions and `out` are [sample, freq, pol].
  void read_block(const BlockEntry& block, const Shape& begin, const ArrayView& out) const {
    const Geometry& geometry = index_.geometry;
    const StoredArray stored{
        .dtype = geometry.nbit == 2 ? DType("cu2") : header_.dtype,
        .offset = block.data_offset,
        .strides = geometry.time_slowest ? Shape{geometry.nchan * geometry.npol, geometry.npol, 1}
                                         : Shape{geometry.npol, block.nsample * geometry.npol, 1}};
    if (geometry.nbit != 2) return stored.read(files_[block.file], begin, out);
    write_densely(out, descending_order(stored.strides), [&](const ArrayView& dense) {
      stored.read(files_[block.file], begin, dense);
      // A cubic through the four levels, which unlike a table needs no branch or gather.
      constexpr float cubic = (two_bit_levels[0] - 3) / 3;
      for (float& value : std::span(pointer_to<float>(dense), 2 * dense.size())) {
        const float x = 1.5F - value;
        value = x * (2 + cubic * (x * x - 0.25F));
      }
    });
  }

  BlockIndex index_;
  bool is_growing_;
  FileSet files_;
  /// It divides the start and the length of each of the first so many blocks.
  Index common_nsample_ = index_.block_nsample;
  std::size_t nblock_seen_ = 0;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<GuppiRecording>(std::move(file), options.follow.has_value());
}

}  // namespace
}  // namespace guppi

const FileFormat& guppi_format() {
  static const FileFormat format{
      "guppi",     "GUPPI RAW",      {".raw"}, by_first_bytes<guppi::matches>,
      guppi::open, guppi::make_sink, true};
  return format;
}

}  // namespace bifrost::detail
