#include <bifrost/blocks/dump/trigger_socket.hpp>
#include <bifrost/core/header/decimal.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/commands.hpp>

namespace bifrost::command {
namespace {

using detail::printable;

// A date, or Unix seconds with all their decimals.
Rational parse_time(const std::string& text) {
  if (const auto seconds = detail::parse_decimal(text)) return *seconds;
  try {
    return parse_utc(text);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--start: {}, nor Unix seconds", error.what()));
  }
}

DumpRequest request_of(const TriggerArguments& arguments) {
  DumpRequest request = arguments.request;
  if (!arguments.start.empty()) request.start = parse_time(arguments.start);
  if (!arguments.mjd.empty()) {
    const auto mjd = detail::parse_decimal(arguments.mjd);
    if (!mjd) throw UsageError(fmt::format("--mjd is '{}', which is not a number", arguments.mjd));
    request.start = unix_from_mjd(*mjd);
  }
  if (request.start.has_value() != arguments.duration_s.has_value())
    throw UsageError("--duration goes with --start or --mjd, and they with it");
  if (!request.start && !arguments.last_s && request.sequence.empty())
    throw UsageError("give --start or --mjd with --duration, or --last, or --sequence");
  request.duration_s = arguments.duration_s.value_or(arguments.last_s.value_or(0));
  for (const std::string& note : arguments.notes) {
    const std::size_t equals = note.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError(fmt::format("--note is '{}', but must be KEY=VALUE", note));
    request.notes[note.substr(0, equals)] = note.substr(equals + 1);
  }
  return request;
}

void print_answer(const Value::Map& answer) {
  const auto text = [](const Value::Map& map, const char* key) {
    return printable(find(map, key).as_text());
  };
  fmt::print("{}: {}{}\n", text(answer, "block"), text(answer, "outcome"),
             answer.contains("error") ? ": " + text(answer, "error") : "");
  for (const Value& entry : find(answer, "files").as_list()) {
    const Value::Map& file = entry.as_map();
    const double invalid = find(file, "invalid_share").as_number();
    fmt::print("  wrote    {} to {}  {}{}\n", text(file, "start_utc"), text(file, "end_utc"),
               text(file, "path"),
               invalid > 0 ? fmt::format(" ({:.3g}% invalid)", 100 * invalid) : "");
  }
  for (const Value& entry : find(answer, "missing").as_list()) {
    const Value::Map& part = entry.as_map();
    fmt::print("  missing  {} to {}  {}\n", text(part, "start_utc"), text(part, "end_utc"),
               text(part, "reason"));
  }
  if (answer.contains("record")) fmt::print("  record   {}\n", text(answer, "record"));
}

}  // namespace

void trigger(const TriggerArguments& arguments) {
  auto sent = detail::dump::Trigger::send(arguments.pid, arguments.block, request_of(arguments));
  if (arguments.no_wait) return;
  Value::List answers;
  std::vector<std::string> shortfalls;
  for (detail::dump::Trigger& each : sent) {
    Value::Map answer = each.answer();
    answer["block"] = each.block();
    const std::string& outcome = find(answer, "outcome").as_text();
    if (outcome != "complete")
      shortfalls.push_back(
          fmt::format("{} answered '{}'{}", each.block(), outcome,
                      answer.contains("error") ? ": " + answer["error"].as_text() : ""));
    if (!arguments.json) print_answer(answer);
    answers.emplace_back(std::move(answer));
  }
  if (arguments.json) fmt::print("{}\n", Value(answers).to_json(2));
  std::fflush(stdout);
  if (!shortfalls.empty()) detail::fail("{}", detail::join(shortfalls));
}

}  // namespace bifrost::command
