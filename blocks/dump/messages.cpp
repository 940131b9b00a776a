// Requests and answers as JSON.

#include <bifrost/blocks/dump/dump.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>

namespace bifrost {
namespace {

using detail::put_time;

Rational exact(const Value& value) {
  return value.is_text() ? Rational::parse(value.as_text()) : value.as_number();
}

}  // namespace

std::string_view to_string(DumpAnswer::Outcome outcome) {
  constexpr std::array<std::string_view, 5> names{"complete", "partial", "gone", "failed",
                                                  "refused"};
  return names.at(static_cast<std::size_t>(outcome));
}

Value::Map DumpRequest::to_map() const {
  Value::Map map{{"name", name}, {"notes", notes}};
  if (!sequence.empty()) map.insert({{"sequence", sequence}, {"await_sequence", await_sequence}});
  if (start) put_time(map, "start", *start);
  if (duration_s != 0) map["duration_s"] = duration_s.to_double();
  if (dm != 0 && std::isfinite(dm)) map["dm"] = dm;
  if (ref_freq_mhz && std::isfinite(*ref_freq_mhz)) map["ref_freq_mhz"] = *ref_freq_mhz;
  return map;
}

DumpRequest DumpRequest::from_map(const Value::Map& map) {
  DumpRequest request;
  for (const auto& [key, value] : map) {
    detail::concerning(key, [&, &key = key, &value = value] {
      if (key == "start") {
        request.start = exact(value);
      } else if (key == "start_utc") {
        if (!map.contains("start")) request.start = parse_utc(value.as_text());
      } else if (key == "duration_s") {
        request.duration_s = exact(value);
      } else if (key == "sequence") {
        request.sequence = value.as_text();
      } else if (key == "await_sequence") {
        request.await_sequence = value.as_bool();
      } else if (key == "dm") {
        request.dm = value.as_number();
      } else if (key == "ref_freq_mhz") {
        request.ref_freq_mhz = value.as_number();
      } else if (key == "name") {
        request.name = value.as_text();
      } else if (key == "notes") {
        request.notes = value.as_map();
      } else {
        detail::fail("a request has no such key");
      }
    });
  }
  return request;
}

Value::Map DumpAnswer::to_map() const {
  Value::List written;
  for (const File& file : files) {
    Value::Map entry{{"path", file.path},
                     {"sequence", file.sequence},
                     {"nframe", file.nframe},
                     {"invalid_share", file.invalid_share}};
    put_time(entry, "start", file.start);
    put_time(entry, "end", file.end);
    written.emplace_back(std::move(entry));
  }
  Value::List absent;
  for (const Missing& part : missing) {
    Value::Map entry{{"reason", part.reason}};
    put_time(entry, "start", part.start);
    put_time(entry, "end", part.end);
    absent.emplace_back(std::move(entry));
  }
  Value::Map map{{"outcome", to_string(outcome)}, {"files", written}, {"missing", absent}};
  if (!error.empty()) map["error"] = error;
  if (!record.empty()) map["record"] = record;
  if (end > start) {
    put_time(map, "start", start);
    put_time(map, "end", end);
  }
  return map;
}

std::future<DumpAnswer> Dump::request(DumpRequest request) {
  const auto promise = std::make_shared<std::promise<DumpAnswer>>();
  std::future<DumpAnswer> answer = promise->get_future();
  this->request(std::move(request),
                [promise](const DumpAnswer& given) { promise->set_value(given); });
  return answer;
}

}  // namespace bifrost
