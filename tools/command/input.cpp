#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/input.hpp>

namespace bifrost::command {
namespace {

using detail::fail;

struct Selection {
  std::string label;
  SliceOptions range;
};

Selection parse_selection(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos)
    throw UsageError(fmt::format(
        "--select is '{}', but must be AXIS=INDEX or AXIS=FIRST:END, such as pol=0", text));
  const std::string label(detail::trim(text.substr(0, sign)));
  const Index index = detail::parse_integer(text.substr(sign + 1)).value_or(-1);
  if (index >= 0 && index < Index{1} << 60) return {label, {.begin = index, .end = index + 1}};
  return {label, parse_range("--select " + label, text.substr(sign + 1))};
}

std::unique_ptr<FileRecording> open_inputs(const InputArguments& arguments, bool unpack) {
  for (const std::string& text : arguments.selections) parse_selection(text);
  ReadOptions options = arguments.read;
  options.unpack = unpack;
  return open_files({arguments.files.begin(), arguments.files.end()}, options);
}

}  // namespace

SliceOptions parse_range(std::string_view option, const std::string& text) {
  const auto colon = text.find(':');
  const auto bound = [&](const std::string& digits) -> std::optional<Index> {
    const auto value = detail::parse_integer(digits);
    if (colon == std::string::npos || (!digits.empty() && value.value_or(-1) < 0))
      throw UsageError(
          fmt::format("{} is '{}', but must be FIRST:END, such as 0:256", option, text));
    return value;
  };
  SliceOptions range{.begin = bound(text.substr(0, colon)).value_or(0),
                     .end = bound(text.substr(colon + 1))};
  if (range.end && *range.end <= range.begin)
    throw UsageError(fmt::format("{} {} keeps nothing: END is left out", option, text));
  return range;
}

Input::Input(const InputArguments& arguments, bool unpack)
    : recording(open_inputs(arguments, unpack)),
      name(arguments.files.front()),
      route(recording->header()),
      nsample(recording->nframe()),
      is_growing(arguments.read.follow),
      thread_axis_(arguments.thread_axis) {
  if (length_of(samples(), "fine_time") != streamed && samples().has_axis("fine_time")) {
    block_nsample = samples().axis("fine_time").length;
    nsample *= *block_nsample;
  }
  detail::concerning(name, [&] {
    route.transpose(detail::time_major_order(samples()));
    route.edit([](Header& header) { header.axes[0].label = "time"; });
    if (block_nsample) route.view(views::merge_axes(0, 1));
    for (const std::string& text : arguments.selections) select(text);
    if (!thread_axis_.empty() && !samples().has_axis("thread"))
      fail("--thread-axis is for VDIF, but {} has no threads", samples().summary());
    if (!thread_axis_.empty()) merge_threads();
  });
}

void Input::select(const std::string& text) {
  auto [label, range] = parse_selection(text);
  std::vector<std::string> labels = samples().labels();
  labels.erase(labels.begin());
  if (std::ranges::count(labels, label) == 0)
    fail("--select cannot choose along '{}'{}", label,
         label == "time" ? ": use convert --start-sample" : detail::suggestion(label, labels));
  const Index length = samples().axis(label).length;
  const Range kept{range.begin, range.end.value_or(length)};
  if (kept.begin >= length || kept.end > length)
    fail("--select {} goes past its {} entries, which count from 0", text, length);
  route.apply("slice", SliceOptions{label, kept.begin, kept.end});
  if (label == "thread") nthread_skipped_ += kept.begin;
  has_part_of_band_ |= label == "freq" && kept.size() < length;
  const char* key = label == "thread" ? "thread_ids" : label == "station" ? "stand_ids" : "";
  route.edit([=](Header& header) {
    const Value ids = find(header.keys, key);
    if (ids.is_list() && std::ssize(ids.as_list()) == length)
      header.keys[key] =
          Value::List(ids.as_list().begin() + kept.begin, ids.as_list().begin() + kept.end);
  });
}

double Input::duration_s() const {
  if (!samples().axis("time").scale)
    fail("{}: it does not state its sample rate: give --sample-rate", name);
  return (samples().axis("time").scale_in("s").step * nsample).to_double();
}

// VDIF does not say what its threads are.
void Input::merge_threads() {
  const Index nthread = samples().axis("thread").length;
  const bool are_pols =
      !samples().has_axis("pol") && (thread_axis_.empty() ? nthread <= 2 : thread_axis_ == "pol");
  const Index nskipped = thread_axis_ == "freq" ? nthread_skipped_ : 0;
  if (!are_pols && has_part_of_band_ && nthread + nskipped > 1)
    fail(
        "--select freq would leave holes between the bands of its threads: choose threads "
        "(--select thread=FIRST:END), or use convert --channels");
  if (thread_axis_.empty() && nthread > 1) {
    log(Severity::notice,
        fmt::format(
            "{}: its {} threads are taken for {}; if that is wrong, give --thread-axis or --select",
            name, nthread, are_pols ? "polarisations" : "bands that follow one another"));
  }
  route.edit([](Header& header) {
    if (!header.has_axis("freq")) header.axes.push_back({"freq", 1});
    header.keys.erase("thread_ids");
  });
  if (are_pols) return route.view(views::rename_axis("thread", "pol"));
  route.transpose(
      detail::with_fastest(detail::with_fastest(detail::natural_order(samples().shape().rank()),
                                                samples().index_of("thread")),
                           samples().index_of("freq")));
  route.edit([=](Header& header) {
    Axis& band = header.axis("freq");
    if (band.scale) band.scale->offset = band.scale->at(nskipped * band.length);
    band.length *= nthread;
    header.axes.erase(header.axes.begin() + header.index_of("thread"));
  });
}

void Input::name_sky_axes() {
  if (samples().has_axis("thread")) merge_threads();
  if (!samples().has_axis("tuning") || samples().axis("tuning").length > 1 ||
      samples().has_axis("freq"))
    return;
  route.edit([](Header& header) {
    Axis& band = header.axis("tuning");
    if (band.scale)
      band.scale =
          Scale{band.scale_in("MHz").offset, 1 / (header.axes[0].scale_in("s").step * 1'000'000)};
    band.label = "freq";
    band.unit = "MHz";
  });
}

void Input::decode_levels() {
  if (find(samples().keys, "encoding") == Value("offset_binary"))
    detail::concerning(name, [&] { route.decode_levels(); });
}

void Input::prepare_for_processing() {
  if (samples().has_axis("baseline"))
    fail("{}: it holds visibilities, but this needs voltages or powers", name);
  if (length_of(samples(), "tuning") > 1) {
    log(Severity::notice,
        fmt::format("{}: the first of its tunings is used; for the other, give --select tuning=1",
                    name));
    select("tuning=0");
  }
  decode_levels();
  name_sky_axes();
}

}  // namespace bifrost::command
