#include <fmt/format.h>

#include <bifrost/blocks/monitor/metrics.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <set>

namespace bifrost::detail::monitor {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format(",{}=\"", name);
  for (const char c : printable(value)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

/// Gathers the samples of each metric, which must stand together.
class Exposition {
 public:
  explicit Exposition(const std::string& pipeline)
      : common_(label("pipeline", pipeline).substr(1)) {}

  /// A name that ends in _total is a counter.
  void add(const std::string& name, std::string_view help, const std::string& labels,
           const Value& value, std::string_view other_type = "gauge") {
    std::string& text = metrics_[name];
    if (text.empty()) {
      text = fmt::format("# HELP bifrost_{0} {1}\n# TYPE bifrost_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : other_type);
    }
    const double number = value.is_bool() ? (value.as_bool() ? 1 : 0) : value.as_number();
    text += fmt::format("bifrost_{}{{{}{}}} {}\n", name, common_, labels,
                        value.is_integer()      ? value.to_json()
                        : std::isfinite(number) ? fmt::format("{}", number)
                                                : "NaN");
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : metrics_) all += text;
    return all;
  }

 private:
  std::string common_;
  std::map<std::string, std::string> metrics_;
};

void add_counters(Exposition& all, const std::string& own, const BlockStatus& block) {
  constexpr std::string_view packets = "packets_";
  for (const auto& [name, value] : block.counters) {
    if (name.starts_with(packets) && value.is_integer()) {
      all.add("block_packets_total", "Packets, by what became of them.",
              own + label("outcome", name.substr(packets.size())), value);
    } else if (value.is_number() || value.is_bool() || value.is_list()) {
      all.add("block_reading", "The other counters of a block. A list gives its length.",
              own + label("name", name), value.is_list() ? value.as_list().size() : value,
              "untyped");
    }
  }
}

void add_block(Exposition& all, const PipelineStatus& status, const BlockStatus& block) {
  const std::string own = label("block", block.name);
  all.add("block_info", "What a block is, and where it runs.",
          own + label("type", block.type) + label("thread", std::to_string(block.thread)) +
              label("merged_into", block.merged_into) +
              label("gpu", block.gpu ? std::to_string(*block.gpu) : ""),
          1);
  all.add("block_acquire_seconds_total", "Time spent waiting for input.", own,
          block.acquire_seconds);
  all.add("block_reserve_seconds_total", "Time spent waiting for room.", own,
          block.reserve_seconds);
  all.add("block_process_seconds_total", "Time spent working, over all threads.", own,
          block.process_seconds);
  all.add("block_busy_seconds_total", "Time for which its thread worked.", own, block.busy_seconds);
  all.add("block_load_ratio", "The share of the last two seconds in which its thread worked.", own,
          block.recent.load);
  all.add("block_bottleneck", "Whether it limits the pipeline.", own,
          block.name == status.bottleneck);
  all.add("block_sequences_total", "Sequences begun.", own, block.nsequence);
  all.add("block_gulps_total", "Gulps done.", own, block.ngulp);
  all.add("block_input_frames_total", "Frames read.", own, block.frames_in);
  all.add("block_input_bytes_total", "Bytes read.", own, block.bytes_in);
  all.add("block_output_frames_total", "Frames written.", own, block.frames_out);
  all.add("block_output_bytes_total", "Bytes written.", own, block.bytes_out);
  all.add("block_lost_total", "Frames or packets that were lost.",
          own + label("unit", block.lost_unit) +
              label("best_effort", block.best_effort ? "true" : "false"),
          block.lost);
  add_counters(all, own, block);
  for (const OutputStatus& output : block.outputs) {
    if (output.summary.empty()) continue;
    all.add("stream_info", "The latest sequence of an output.",
            own + label("ring", output.ring) + label("sequence", output.sequence) +
                label("shape", output.summary),
            1);
  }
}

void add_ring(Exposition& all, const RingStatus& ring) {
  const std::string own = label("ring", ring.name);
  all.add("ring_size_bytes", "The memory of a ring.", own + label("space", to_string(ring.space)),
          ring.nbyte());
  all.add("ring_fill_ratio", "The share that its slowest guaranteed reader has yet to release.",
          own, ring.fill());
  for (const ReaderStatus& reader : ring.readers) {
    const std::string who =
        own + label("reader", std::to_string(reader.id)) + label("block", reader.block);
    all.add("reader_lag_bytes", "How far a reader is behind the writer.", who,
            reader.lag_nbyte * ring.nringlet);
    all.add("reader_lost_bytes_total", "What the writer overran.", who,
            reader.lost_nbyte * ring.nringlet);
    all.add("reader_lost_sequences_total", "Sequences that it never saw.", who,
            reader.lost_nsequence);
  }
}

}  // namespace

std::string metrics_of(const PipelineStatus& status) {
  Exposition all(status.name);
  all.add("running", "Whether the pipeline runs.", "",
          status.state == "running" || status.state == "stopping");
  all.add("run_seconds_total", "For how long it has run.", "", status.seconds);
  all.add("memory_bytes", "The memory of its rings and of what its blocks claim.", "",
          status.memory_nbyte);
  for (const BlockStatus& block : status.blocks) add_block(all, status, block);
  for (const RingStatus& ring : status.rings) add_ring(all, ring);
  return all.text();
}

}  // namespace bifrost::detail::monitor
