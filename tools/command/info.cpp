#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {
namespace {

using Facts = std::vector<std::pair<std::string, Value>>;

void add_coordinates(Facts& facts, const Input& input) {
  const Header& header = input.samples();
  if (header.axes[0].scale && is_time_unit(header.axes[0].unit)) {
    const std::optional<Scale> times = header.axes[0].scale_in("s");
    if (input.recording->has_start_time()) {
      facts.emplace_back("start_utc", format_utc(times->offset));
      facts.emplace_back("start_mjd", mjd_from_unix(times->offset).to_double());
    }
    facts.emplace_back("tsamp_s", times->step.to_double());
    facts.emplace_back("sample_rate_hz", (1 / times->step).to_double());
    facts.emplace_back("duration_s", (times->step * input.nsample).to_double());
  }
  if (header.has_axis("locus") && header.axis("locus").scale && header.axis("locus").unit == "m") {
    facts.emplace_back("first_locus_m", header.axis("locus").scale->offset.to_double());
    facts.emplace_back("locus_step_m", header.axis("locus").scale->step.to_double());
  }
  if (header.has_axis("freq") && header.axis("freq").scale &&
      is_frequency_unit(header.axis("freq").unit)) {
    const Scale band = header.axis("freq").scale_in("MHz");
    facts.emplace_back("first_chan_mhz", band.offset.to_double());
    if (band.step != 0) facts.emplace_back("chan_step_mhz", band.step.to_double());
  }
}

// Where gaps show only in the frames themselves, a large file has just its start looked at.
void add_gaps(Facts& facts, FileRecording& recording) {
  constexpr Index most_searched_nbit = Index{8} << 28;
  const Header& header = recording.header();
  const Index nframe = recording.nframe();
  const Index frame_nbit =
      header.shape(1).product() * header.dtype.ncomponent() * recording.stored_nbit();
  const bool searches = recording.searches_for_gaps();
  const Index end = searches ? std::min(nframe, 1 + most_searched_nbit / frame_nbit) : nframe;
  const Index step = searches ? std::max<Index>(1, recording.window_nframe()) : nframe;
  if (!searches && nframe > 0) recording.will_read({0, 1});
  double nmissing = 0;
  for (Index first = 0; first < end; first += step) {
    const Range frames{first, std::min(end, first + step)};
    std::vector<Gap> gaps;
    if (searches) recording.will_read(frames);
    recording.collect_gaps(frames, gaps);
    const Box box =
        Box::whole(header.shape(nframe)).with(header.frame_axis(), first, frames.size());
    nmissing += missing_share(gaps, box) * static_cast<double>(frames.size());
  }
  if (nmissing > 0) facts.emplace_back("missing_share", nmissing / static_cast<double>(end));
  if (end < nframe)
    facts.emplace_back("checked_share", static_cast<double>(end) / static_cast<double>(nframe));
}

Facts facts_of(const Input& input) {
  const Header& header = input.samples();
  const std::vector<std::string> labels = header.labels();
  const Shape shape = header.shape(input.nsample);
  Facts facts{{"format", input.recording->format()},
              {"dtype", input.recording->stored_type()},
              {"labels", Value::List(labels.begin(), labels.end())},
              {"shape", Value::List(shape.begin(), shape.end())}};
  add_coordinates(facts, input);
  if (input.block_nsample) facts.emplace_back("frame_samples", *input.block_nsample);
  if (header.has_axis("pol") && !header.axis("pol").names.empty())
    facts.emplace_back(
        "pol_names", Value::List(header.axis("pol").names.begin(), header.axis("pol").names.end()));
  if (header.has_axis("tuning") && header.axis("tuning").scale) {
    Value::List centres;
    for (Index i = 0; i < header.axis("tuning").length; ++i)
      centres.emplace_back(header.axis("tuning").scale_in("MHz").at(i).to_double());
    facts.emplace_back("tunings_mhz", centres);
  }
  add_gaps(facts, *input.recording);
  for (const auto& [key, value] : header.keys) {
    if (key != "frame_rate" && std::ranges::count(facts, key, &Facts::value_type::first) == 0)
      facts.emplace_back(key, value);
  }
  return facts;
}

std::string as_text(const Value& value) {
  if (value.is_text()) return detail::printable(value.as_text());
  if (!value.is_list()) return value.to_json();
  std::vector<std::string> items;
  for (const Value& item : value.as_list()) items.push_back(as_text(item));
  return detail::join(items);
}

}  // namespace

void info(const InputArguments& input, bool json) {
  const Facts facts = facts_of(Input(input, false));
  if (json) return fmt::print("{}\n", Value(Value::Map(facts.begin(), facts.end())).to_json(2));
  for (const auto& [key, value] : facts)
    fmt::print("{:<15} {}\n", detail::printable(key), as_text(value));
}

}  // namespace bifrost::command
