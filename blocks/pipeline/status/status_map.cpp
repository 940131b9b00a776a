// A status as JSON. Each field is listed once, for both directions.

#include <bifrost/blocks/pipeline/status.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost {
namespace {

void each_field(ReaderStatus& s, const auto& field) {
  field("id", s.id);
  field("block", s.block);
  field("guaranteed", s.guaranteed);
  field("lag_nbyte", s.lag_nbyte);
  field("lost_nbyte", s.lost_nbyte);
  field("lost_nsequence", s.lost_nsequence);
  field("starved", s.starved);
  field("holds_writer", s.holds_writer);
  field("pid", s.pid);
}

void each_field(RingStatus& s, const auto& field) {
  double derived_fill = s.fill();
  field("name", s.name);
  field("space", s.space);
  field("capacity_nbyte", s.capacity_nbyte);
  field("nringlet", s.nringlet);
  field("fill", derived_fill);
  field("written_nbyte", s.written_nbyte);
  field("nsequence", s.nsequence);
  field("readers", s.readers);
  field("numa_nodes", s.numa_nodes);
}

void each_field(InputStatus& s, const auto& field) {
  field("ring", s.ring);
  field("block", s.block);
  field("views", s.views);
}

void each_field(OutputStatus& s, const auto& field) {
  field("ring", s.ring);
  field("space", s.space);
  field("fused", s.fused);
  field("sequence", s.sequence);
  field("summary", s.summary);
}

void each_field(RecentStatus& s, const auto& field) {
  field("load", s.load);
  field("acquire", s.acquire);
  field("reserve", s.reserve);
  field("process", s.process);
  field("gulps", s.gulps);
  field("bytes_in", s.bytes_in);
  field("bytes_out", s.bytes_out);
  field("lost", s.lost);
  field("counters", s.counters);
}

void each_field(BlockStatus& s, const auto& field) {
  field("name", s.name);
  field("type", s.type);
  field("thread", s.thread);
  field("merged_into", s.merged_into);
  field("cores", s.cores);
  field("last_core", s.last_core);
  field("gpu", s.gpu);
  field("inputs", s.inputs);
  field("outputs", s.outputs);
  field("best_effort", s.best_effort);
  field("finished", s.finished);
  field("nsequence", s.nsequence);
  field("ngulp", s.ngulp);
  field("frames_in", s.frames_in);
  field("bytes_in", s.bytes_in);
  field("frames_expected", s.frames_expected);
  field("frames_out", s.frames_out);
  field("bytes_out", s.bytes_out);
  field("frames_lost", s.frames_lost);
  field("lost", s.lost);
  field("lost_unit", s.lost_unit);
  field("acquire_seconds", s.acquire_seconds);
  field("reserve_seconds", s.reserve_seconds);
  field("process_seconds", s.process_seconds);
  field("busy_seconds", s.busy_seconds);
  field("recent", s.recent);
  field("counters", s.counters);
  field("live", s.live);
  field("logs", s.logs);
}

void each_field(RankStatus& s, const auto& field) {
  field("number", s.number);
  field("count", s.count);
  field("host", s.host);
  field("pid", s.pid);
  field("job", s.job);
}

void each_field(PipelineStatus& s, const auto& field) {
  field("name", s.name);
  field("state", s.state);
  field("seconds", s.seconds);
  field("stopped", s.stopped);
  field("bottleneck", s.bottleneck);
  field("memory_nbyte", s.memory_nbyte);
  field("url", s.url);
  field("blocks", s.blocks);
  field("rings", s.rings);
  field("rank", s.rank);
}

template <class T>
Value encoded(T& item) {
  if constexpr (std::is_same_v<T, Space>) {
    return to_string(item);
  } else if constexpr (std::is_same_v<T, std::optional<int>>) {
    return item ? Value(*item) : Value();
  } else if constexpr (std::is_constructible_v<Value, T>) {
    return std::move(item);
  } else if constexpr (std::ranges::range<T>) {
    Value::List list;
    for (auto& each : item) list.push_back(encoded(each));
    return list;
  } else {
    Value::Map map;
    each_field(item, [&](const char* name, auto& member) { map.emplace(name, encoded(member)); });
    return map;
  }
}

template <class T>
void decode(const Value& value, T& item) {
  if (value.is_null()) return;
  if constexpr (std::is_same_v<T, Space>) {
    item = parse_space(value.as_text());
  } else if constexpr (std::is_same_v<T, bool>) {
    item = value.as_bool();
  } else if constexpr (std::is_same_v<T, double>) {
    item = value.as_number();
  } else if constexpr (std::is_same_v<T, Index>) {
    item = value.as_integer();
  } else if constexpr (std::is_constructible_v<T, int> && !std::ranges::range<T> &&
                       !std::is_aggregate_v<T>) {
    item = static_cast<int>(value.as_integer());
  } else if constexpr (std::is_same_v<T, std::string>) {
    item = value.as_text();
  } else if constexpr (std::is_same_v<T, Value::Map>) {
    item = value.as_map();
  } else if constexpr (std::ranges::range<T>) {
    for (const Value& each : value.as_list()) decode(each, item.emplace_back());
  } else {
    each_field(item,
               [&](const char* name, auto& member) { decode(find(value.as_map(), name), member); });
  }
}

}  // namespace

Value::Map PipelineStatus::to_map() const {
  PipelineStatus spent = *this;
  Value::Map map;
  each_field(spent, [&](const char* key, auto& member) { map.emplace(key, encoded(member)); });
  return map;
}

PipelineStatus PipelineStatus::from_map(const Value::Map& map) {
  PipelineStatus status;
  each_field(status, [&](const char* key, auto& member) { decode(find(map, key), member); });
  return status;
}

}  // namespace bifrost
