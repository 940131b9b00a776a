#include <bifrost/blocks/das/chunks.hpp>
#include <bifrost/blocks/das/npy_files.hpp>
#include <bifrost/blocks/files/fibre_keys.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/blocks/files/io/stored_array.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <numeric>

namespace bifrost::das {
namespace {

namespace fs = std::filesystem;
using detail::fail;

constexpr double usual_sample_rate = 10'000;

/// With each locus's samples together, so that a tile is read straight from the file.
class StoredSamples final : public ChunkSamples {
 public:
  StoredSamples(detail::InputFile file, const detail::StoredArray& stored)
      : file_(std::move(file)), stored_(stored) {}
  void read(const Box& box, const ArrayView& out) const override {
    stored_.read(file_, box.begin, out);
  }

 private:
  detail::InputFile file_;
  detail::StoredArray stored_;
};

/// With each time's samples together, so that the whole chunk is read first.
class LoadedSamples final : public ChunkSamples {
 public:
  explicit LoadedSamples(std::function<Array()> load) : load_(std::move(load)) {}
  void load() override { samples_ = load_(); }
  void read(const Box& box, const ArrayView& out) const override {
    detail::convert(samples_.window(box), out);
  }

 private:
  std::function<Array()> load_;
  Array samples_;
};

Array load_frames(FileRecording& recording, Range frames) {
  const Shape order = recording.storage_order();
  const Shape shape = recording.header().shape(frames.size());
  const Array memory(recording.header().dtype, shape.permuted(order));
  const ArrayView samples = memory.transposed(detail::inverse_order(order));
  recording.will_read(frames);
  recording.read({{frames.begin, 0}, shape}, samples);
  return memory.showing(samples.transposed({1, 0}));
}

std::shared_ptr<const std::vector<double>> load_coordinates(const fs::path& file) {
  if (file.empty()) return nullptr;
  const Array stored = load_npy(file);
  if (stored.dtype().is_complex() || stored.rank() == 0 ||
      std::ranges::max(stored.shape()) != stored.size())
    fail("{}: it is {} {}, but must be one row or column of real numbers", file.string(),
         stored.dtype().name(), stored.shape().to_string());
  std::vector<double> values(stored.size());
  detail::convert(stored, {values.data(), "f64", stored.shape()});
  return std::make_shared<const std::vector<double>>(std::move(values));
}

std::shared_ptr<const std::vector<double>> evenly(Index length, double first = 0, double step = 1) {
  std::vector<double> values(length);
  for (Index i = 0; i < length; ++i) values[i] = first + static_cast<double>(i) * step;
  return std::make_shared<const std::vector<double>>(std::move(values));
}

std::shared_ptr<const std::vector<double>> positions_in(const Header& header) {
  if (const Value& list = find(header.keys, detail::locus_positions_key); list.is_list()) {
    std::vector<double> values;
    for (const Value& each : list.as_list()) values.push_back(each.as_number());
    return std::make_shared<const std::vector<double>>(std::move(values));
  }
  const Axis& loci = header.axes[1];
  return loci.scale
             ? evenly(loci.length, loci.scale->offset.to_double(), loci.scale->step.to_double())
             : nullptr;
}

// Recordings seldom start on a whole second, and two may start within one.
std::string name_for(const Rational& start) {
  if (start < 0) fail("it starts before 1970");
  const Index microseconds = (start * 1'000'000).round();
  const std::string seconds = std::to_string(microseconds / 1'000'000);
  return microseconds % 1'000'000 == 0 ? seconds
                                       : fmt::format("{}.{:06}", seconds, microseconds % 1'000'000);
}

std::string extension_of(const fs::path& file) {
  return detail::lower_case(file.extension().string());
}

}  // namespace

ChunkReader::ChunkReader(const System& system)
    : system_(system),
      depths_(load_coordinates(system.depths)),
      times_(load_coordinates(system.times)) {}

bool ChunkReader::is_input(const fs::path& file) const {
  const std::string extension = extension_of(file);
  const fs::path name = file.filename();
  if (name.string().starts_with('.')) return false;
  if (extension != ".npy")
    return extension == ".h5" || extension == ".hdf5" || extension == ".tdms";
  return name != "measured_depth.npy" && name != "time.npy" && name != system_.depths.filename() &&
         name != system_.times.filename();
}

Field ChunkReader::field_of(DType dtype, const Shape& shape, double rate,
                            const Coordinates& own_depths) const {
  if (shape.rank() != 2 || shape.product() == 0 || dtype.component_nbit() < 8)
    fail("its shape is {}, but a chunk has loci by times", shape.to_string());
  if (depths_ && std::ssize(*depths_) != shape[0])
    fail("it has {} loci, but {} has {} depths", shape[0], system_.depths.string(),
         depths_->size());
  if (times_ && std::ssize(*times_) != shape[1])
    fail("it has {} times, but {} has {}", shape[1], system_.times.string(), times_->size());
  const Coordinates depths = depths_ ? depths_ : own_depths ? own_depths : evenly(shape[0]);
  const double spacing = shape[0] > 1 ? std::abs((*depths)[1] - (*depths)[0]) : 1;
  return {dtype.is_floating() || dtype.is_complex() ? dtype.as_floating() : dtype,
          {shape[0], Dimension::Kind::depth, spacing > 0 ? 1 / spacing : 0, depths},
          {shape[1], Dimension::Kind::time, rate, times_ ? times_ : evenly(shape[1])},
          false,
          rate};
}

Field ChunkReader::typical_field() const {
  const double rate = system_.sample_rate.value_or(usual_sample_rate);
  constexpr Index usual_nlocus = 1000;
  const auto nsample = static_cast<Index>(std::clamp(rate, 1.0, 1e6));
  return field_of(
      "f32",
      {depths_ ? std::ssize(*depths_) : usual_nlocus, times_ ? std::ssize(*times_) : nsample}, rate,
      nullptr);
}

Chunk ChunkReader::npy_chunk(const fs::path& path) const {
  const std::string name = path.stem().string();
  const std::optional<Rational> start = detail::parse_decimal(name);
  if (!start || *start < 0 || name.find_first_not_of("0123456789.") != std::string::npos)
    fail("a chunk's name must be its start in Unix seconds, such as 1700000000.npy");
  format_utc(*start);  // Refuses an impossible date.
  detail::InputFile file(path);
  const auto [stored, shape] = locate_npy(file);
  Chunk chunk{
      name,
      path,
      *start,
      field_of(stored.dtype, shape, system_.sample_rate.value_or(usual_sample_rate), nullptr),
      {}};
  if (stored.strides[1] == 1) {
    chunk.samples = std::make_shared<StoredSamples>(std::move(file), stored);
  } else {
    chunk.samples = std::make_shared<LoadedSamples>([path, shape = shape] {
      Array samples = load_npy(path);
      if (samples.shape() != shape) fail("it has changed since it was opened");
      return samples;
    });
  }
  return chunk;
}

std::vector<Chunk> ChunkReader::recorded_chunks(const fs::path& path) {
  const std::shared_ptr<FileRecording> recording = detail::open_file(path, {});
  const Header& header = recording->header();
  std::vector<Chunk> chunks;
  detail::concerning(path.string(), [&] {
    if (header.labels() != std::vector<std::string>{"time", "locus"})
      fail("it is {}, not PRODML or TDMS", detail::format_of(*recording).title);
    if (!recording->has_start_time())
      fail("it does not state its {}", header.axes[0].scale ? "start" : "sample rate");
    const Scale times = header.axes[0].scale_in("s");
    const double rate = (1 / times.step).to_double();
    if (system_.sample_rate && std::abs(rate / *system_.sample_rate - 1) > 1e-6 &&
        !std::exchange(has_warned_of_rate_, true))
      detail::warn("{}: its sample rate of {} Hz is used in place of prf, which is {}",
                   path.string(), rate, *system_.sample_rate);
    const Coordinates positions = positions_in(header);
    const Index length = std::max<Index>(1, (Rational(system_.chunk_seconds) / times.step).round());
    std::optional<Field> whole;
    for (Index first = 0; first < recording->nframe(); first += length) {
      const Range frames{first, std::min(recording->nframe(), first + length)};
      const Rational start = times.at(first);
      const bool is_short = frames.size() < length;
      const std::string name = std::string(is_short ? remnant_folder : "") + name_for(start);
      if (is_short || !whole)
        whole = field_of(header.dtype, {header.axes[1].length, frames.size()}, rate, positions);
      chunks.push_back({name, path, start, *whole,
                        std::make_shared<LoadedSamples>(
                            [recording, frames] { return load_frames(*recording, frames); }),
                        first == 0});
    }
    if (chunks.empty()) fail("it holds no samples");
    chunks.back().ends_early = recording->is_cut_short();
  });
  return chunks;
}

std::vector<Chunk> ChunkReader::chunks_in(const fs::path& file) {
  if (extension_of(file) != ".npy") return recorded_chunks(file);
  return {detail::concerning(file.string(), [&] { return npy_chunk(file); })};
}

}  // namespace bifrost::das
