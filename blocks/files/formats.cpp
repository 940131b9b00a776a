#include <bifrost/blocks/files/following.hpp>
#include <bifrost/blocks/files/foreign.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost {
namespace detail {
namespace {

auto all_formats() {
  // Those with no fixed start are tried last, and FBH5 takes any HDF5 that is not PRODML.
  return std::array{&guppi_format(),     &sigproc_format(),  &psrfits_format(), &prodml_format(),
                    &fbh5_format(),      &tdms_format(),     &wav_format(),     &npy_format(),
                    &serialize_format(), &dada_format(),     &lwa_format(),     &vdif_format(),
                    &binary_format(),    &waterfall_format()};
}

const FileFormat& recognise(const InputFile& file) {
  if (file.size() == 0) fail("the file is empty");
  refuse_foreign(file);
  std::vector<std::string> readable;
  for (const FileFormat* format : all_formats()) {
    if (format->matches == nullptr) continue;
    if (format->matches(file)) return *format;
    readable.emplace_back(format->title);
  }
  fail(
      "its format is none of those that can be read ({}); bare samples need --binary, and VDIF "
      "that starts within a frame the extension .vdif",
      join(readable));
}

const Axis& sample_axis(const Header& header) {
  return header.has_axis("fine_time") ? header.axis("fine_time") : header.axes[header.frame_axis()];
}

void check_options(const ReadOptions& options) {
  if (options.sample_rate && !(*options.sample_rate > 0 && *options.sample_rate < 1e18))
    fail("the sample rate is {} Hz, but must be a positive number", *options.sample_rate);
  if (options.follow && !(*options.follow > 0))
    fail("follow is {}, but must be a positive number of seconds", *options.follow);
}

void check_sample_rate(const FileRecording& recording, double asked) {
  const Axis& samples = sample_axis(recording.header());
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

void JoinableRecording::complete_header(const ReadOptions& options) {
  header_.gulp_nframe = options.gulp_nframe;
  if (options.first_mhz || options.step_mhz) place_band(options);
  if (options.start_utc.empty()) return;
  const Rational start = concerning("the start", [&] { return parse_utc(options.start_utc); });
  if (has_start_time_)
    return warn("{}: the file states its start, which is used", paths_.front().string());
  if (header_.frame_axis() != 0 || !header_.axes[0].scale)
    fail(
        "a start is of no use without the time between samples: give the sample rate "
        "(--sample-rate)");
  set_times(start, header_.axes[0].scale_in("s").step);
}

void JoinableRecording::place_band(const ReadOptions& options) {
  if (!options.first_mhz) fail("the step between channels needs the first (--first-mhz)");
  const auto has_scale = [&](const char* label) {
    return header_.has_axis(label) && header_.axis(label).scale;
  };
  if (has_scale("freq") || has_scale("tuning") || header_.keys.contains("cfreq"))
    return warn("{}: the file states its frequencies, which are used", paths_.front().string());
  // Sound has no axis for its one band, and powers would have one. NumPy's axes are only guessed.
  const bool is_sound =
      !header_.has_axis("freq") || (format_ == "npy" && header_.axis("freq").length == 1);
  if (is_sound && !header_.dtype.is_complex()) header_.keys[real_voltages_key] = true;
  if (!header_.has_axis("freq")) {
    if (format_ == "serialize") fail("it has no axis freq to give frequencies to");
    header_.axes.push_back({"freq", 1});
    on_new_axis();
  }
  Axis& channels = header_.axis("freq");
  const bool is_real = holds_real_voltages(header_);
  const Axis& samples = sample_axis(header_);
  Rational step = options.step_mhz.value_or(0);
  if (!options.step_mhz && samples.scale && (is_real || header_.dtype.is_complex()))
    step = 1 / (samples.scale_in("s").step * (is_real ? 2'000'000 : 1'000'000));
  if (step == 0) fail("the step between its channels is not known: give it (--step-mhz)");
  channels.scale = Scale{*options.first_mhz, step};
  channels.unit = "MHz";
  header_.sideband = step < 0 ? -1 : 1;
}

void JoinableRecording::adopt_header(Header header) {
  if (header.name.empty()) header.name = header_.name;
  header_ = std::move(header);
  stored_nbit_ = header_.dtype.component_nbit();
  const Axis& frames = header_.axes[header_.frame_axis()];
  has_start_time_ = frames.scale && is_time_unit(frames.unit) && frames.scale->offset != 0;
}

void JoinableRecording::collect_gaps(Range frames, std::vector<Gap>& gaps) const {
  gaps_.collect(frames, gaps);
}

std::filesystem::path file_behind(const std::filesystem::path& name) {
  std::error_code absent;
  const bool is_stem = name.extension() == ".bf" && !std::filesystem::exists(name, absent);
  return is_stem ? std::filesystem::path(name.string() + ".json") : name;
}

JoinableRecording::Pointer open_file(const std::filesystem::path& path, const ReadOptions& options,
                                     const FileFormat* expected) {
  return open_file(InputFile(file_behind(path)), options, expected);
}

JoinableRecording::Pointer open_file(InputFile file, const ReadOptions& options,
                                     const FileFormat* expected) {
  check_options(options);
  return concerning(file.path().string(), [&] {
    const FileFormat& format = options.binary.empty() ? recognise(file) : binary_format();
    if (expected != nullptr && &format != expected)
      fail("it is {}, not {}", format.title, expected->title);
    JoinableRecording::Pointer recording = format.open(std::move(file), options);
    recording->header().validate();
    recording->complete_header(options);
    if (options.sample_rate) check_sample_rate(*recording, *options.sample_rate);
    return recording;
  });
}

void append_recording(JoinableRecording::Pointer& stream, JoinableRecording::Pointer next) {
  if (!stream) {
    stream = std::move(next);
    return;
  }
  if (const std::string obstacle = stream->obstacle_to(*next); !obstacle.empty()) {
    fail("{} does not continue {}: {}", next->paths().front().string(),
         stream->paths().back().string(), obstacle);
  }
  JoinableRecording& first = *stream;
  stream = first.joined(std::move(stream), std::move(next));
}

JoinableRecording::Pointer open_joined(const Paths& paths, const ReadOptions& options,
                                       const FileFormat* expected, const std::stop_token& stop) {
  if (paths.empty()) fail("there are no files to open");
  check_options(options);
  if (options.follow) return follow_files(paths, options, expected, stop);
  JoinableRecording::Pointer stream;
  ReadOptions own = options;
  for (const auto& path : paths) {
    append_recording(stream, open_file(path, own, expected));
    own = options_after(*stream, options);
  }
  return stream;
}

ReadOptions options_after(const JoinableRecording& stream, ReadOptions options) {
  const Header& header = stream.header();
  // A later file may be too short to show its rate.
  if (&format_of(stream) == &vdif_format() && !options.sample_rate)
    options.sample_rate = (1 / sample_axis(header).scale_in("s").step).to_double();
  if (!options.start_utc.empty() && header.frame_axis() == 0)
    options.start_utc = format_utc(header.axes[0].scale_in("s").at(stream.nframe()));
  return options;
}

const FileFormat& format_of(const FileRecording& recording) {
  return format_named(recording.format().substr(0, recording.format().find('-')));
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
  return detail::open_joined(paths, options);
}

std::string FileRecording::stored_type() const {
  const DType::Kind kind = stored_kind_.value_or(header_.dtype.kind());
  const bool is_floating =
      kind == DType::Kind::floating && stored_nbit_ == header_.dtype.component_nbit();
  return fmt::format("{}{}{}", header_.dtype.is_complex() ? "c" : "",
                     is_floating                             ? 'f'
                     : kind == DType::Kind::unsigned_integer ? 'u'
                                                             : 'i',
                     stored_nbit_);
}

}  // namespace bifrost
