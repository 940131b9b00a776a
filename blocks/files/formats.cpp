#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost {
namespace detail {
namespace {

constexpr Index sniffed_nbyte = 4096;

auto all_formats() {
  // DADA has no fixed start, so it is tried last.
  return std::array{&guppi_format(),     &sigproc_format(), &wav_format(),      &npy_format(),
                    &serialize_format(), &dada_format(),    &waterfall_format()};
}

const FileFormat& recognise(const InputFile& file) {
  if (file.size() == 0) fail("the file is empty");
  const std::string first_bytes = file.read_text(0, sniffed_nbyte);
  std::vector<std::string> readable;
  for (const FileFormat* format : all_formats()) {
    if (format->matches == nullptr) continue;
    if (format->matches(first_bytes)) return *format;
    readable.emplace_back(format->title);
  }
  fail("its format is none of those that can be read ({})", join(readable));
}

void check_sample_rate(const FileRecording& recording, double asked) {
  const Header& header = recording.header();
  const Axis& samples =
      header.has_axis("fine_time") ? header.axis("fine_time") : header.axes[header.frame_axis()];
  if (!samples.scale) return;
  const double stated = (1 / samples.scale_in("s").step).to_double();
  if (std::abs(stated - asked) <= 1e-6 * stated) return;
  warn("{}: the file states a sample rate of {} Hz, which is used in place of {} Hz",
       recording.paths().front().string(), stated, asked);
}

}  // namespace

JoinableRecording::JoinableRecording(std::string format, const std::filesystem::path& path) {
  format_ = std::move(format);
  paths_ = {path};
  header_.name = path.string();
}

void JoinableRecording::set_times(const std::optional<Rational>& start, const Rational& step) {
  if (step <= 0) fail("the time between samples is {} s, but must be positive", step.to_double());
  has_start_time_ = start.has_value();
  header_.axes.front().scale = Scale{start.value_or(0), step};
  header_.axes.front().unit = "s";
  header_.keys["frame_rate"] = (1 / step).to_double();
  if (!start) return;
  format_utc(*start);  // Refuses an impossible date.
  const Rational whole = start->floor();
  if (whole < 0 || whole >= (Index{1} << 32)) return;
  header_.time_tag = (static_cast<std::uint64_t>(whole.floor()) << 32) +
                     static_cast<std::uint64_t>(((*start - whole) * (Index{1} << 32)).round());
}

void JoinableRecording::count_frames(Index nbyte, Index frame_nbit, std::optional<Index> claimed) {
  nframe_ = 8 * nbyte / frame_nbit;
  constexpr Index largest_absent_frame_nbyte = 16 << 20;
  if (nframe_ == 0 && frame_nbit / 8 > largest_absent_frame_nbyte) {
    fail("its header gives frames of {}, but it has {} of samples", format_bytes(frame_nbit / 8),
         format_bytes(nbyte));
  }
  const std::string name = paths_.front().string();
  if (claimed && *claimed <= nframe_) {
    nframe_ = *claimed;
  } else if (claimed) {
    warn("{}: the file is cut short: it has {} of its {} frames", name, nframe_, *claimed);
  } else if (const Index spare = (8 * nbyte - nframe_ * frame_nbit) / 8; spare > 0) {
    warn("{}: the file is cut short: {} bytes after its {} whole frames are ignored", name, spare,
         nframe_);
  }
}

void JoinableRecording::adopt_header(Header header) {
  if (header.name.empty()) header.name = header_.name;
  header_ = std::move(header);
  stored_nbit_ = header_.dtype.component_nbit();
  const Axis& frames = header_.axes[header_.frame_axis()];
  has_start_time_ = frames.scale && is_time_unit(frames.unit) && frames.scale->offset != 0;
}

void JoinableRecording::collect_gaps(Range frames, std::vector<Gap>& gaps) const {
  for (const Gap& gap : gaps_) append_gap(gaps, gap, header_.frame_axis(), frames);
}

std::filesystem::path file_behind(const std::filesystem::path& name) {
  std::error_code absent;
  const bool is_stem = name.extension() == ".bf" && !std::filesystem::exists(name, absent);
  return is_stem ? std::filesystem::path(name.string() + ".json") : name;
}

JoinableRecording::Pointer open_file(const std::filesystem::path& path, const ReadOptions& options,
                                     const FileFormat* expected) {
  if (options.sample_rate && !(*options.sample_rate > 0 && *options.sample_rate < 1e18)) {
    fail("the sample rate is {} Hz, but must be a positive number", *options.sample_rate);
  }
  InputFile file(file_behind(path));
  return concerning(path.string(), [&] {
    const FileFormat& format = recognise(file);
    if (expected != nullptr && &format != expected)
      fail("it is {}, not {}", format.title, expected->title);
    JoinableRecording::Pointer recording = format.open(std::move(file), options);
    recording->set_gulp_nframe(options.gulp_nframe);
    recording->header().validate();
    if (options.sample_rate) check_sample_rate(*recording, *options.sample_rate);
    return recording;
  });
}

const FileFormat& format_named(std::string_view name) {
  std::vector<std::string> known;
  for (const FileFormat* format : all_formats()) {
    if (format->name == lower_case(name)) return *format;
    known.emplace_back(format->name);
  }
  fail("there is no file format '{}'{}", name, suggestion(name, known));
}

const FileFormat& format_for_extension(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  std::vector<std::string> known;
  for (const FileFormat* format : all_formats()) {
    if (std::ranges::count(format->extensions, extension) > 0) return *format;
    known.insert(known.end(), format->extensions.begin(), format->extensions.end());
  }
  fail("{}: the extension chooses the format, and must be one of {}", path.string(), join(known));
}

}  // namespace detail

std::unique_ptr<FileRecording> open_files(const Paths& paths, const ReadOptions& options) {
  if (paths.empty()) detail::fail("there are no files to open");
  auto stream = detail::open_file(paths.front(), options);
  for (std::size_t i = 1; i < paths.size(); ++i) {
    auto next = detail::open_file(paths[i], options);
    if (const std::string obstacle = stream->obstacle_to(*next); !obstacle.empty()) {
      detail::fail("{} does not continue {}: {}", paths[i].string(), paths[i - 1].string(),
                   obstacle);
    }
    detail::JoinableRecording& first = *stream;
    stream = first.joined(std::move(stream), std::move(next));
  }
  return stream;
}

}  // namespace bifrost
