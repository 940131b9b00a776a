#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>

namespace bifrost::command {
namespace {

using Facts = std::vector<std::pair<std::string, Value>>;

void add_coordinates(Facts& facts, const Input& input) {
  const Header& header = input.samples;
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
  if (header.has_axis("freq") && header.axis("freq").scale &&
      is_frequency_unit(header.axis("freq").unit)) {
    const Scale band = header.axis("freq").scale_in("MHz");
    facts.emplace_back("first_chan_mhz", band.offset.to_double());
    if (band.step != 0) facts.emplace_back("chan_step_mhz", band.step.to_double());
  }
}

Facts facts_of(const Input& input) {
  const Header& header = input.samples;
  const std::vector<std::string> labels = header.labels();
  const Shape shape = header.shape(input.nsample);
  Facts facts{{"format", input.recording->format()},
              {"dtype", input.recording->stored_type()},
              {"labels", Value::List(labels.begin(), labels.end())},
              {"shape", Value::List(shape.begin(), shape.end())}};
  add_coordinates(facts, input);
  if (input.block_nsample) facts.emplace_back("frame_samples", *input.block_nsample);
  std::vector<Gap> gaps;
  const Index nframe = input.recording->nframe();
  input.recording->collect_gaps({0, nframe}, gaps);
  if (!gaps.empty()) {
    facts.emplace_back("missing_share",
                       missing_share(gaps, Box::whole(input.recording->header().shape(nframe))));
  }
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
