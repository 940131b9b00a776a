#include <fmt/format.h>

#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/screen.hpp>
#include <bifrost/tools/monitor/wording.hpp>

namespace bifrost::monitor {
namespace {

/// A block that captures or transmits.
class Traffic {
 public:
  explicit Traffic(const BlockStatus& block) : block_(block) {}

  bool exists() const { return receives() || block_.counters.contains("packets_sent"); }
  bool receives() const { return block_.counters.contains("packets_good"); }
  double packet_rate() const {
    return number(block_.recent.counters, receives() ? "packets_good" : "packets_sent");
  }
  double bit_rate() const {
    return 8 * number(block_.recent.counters, receives() ? "bytes_good" : "bytes_sent");
  }
  double recent_loss() const { return share_lost(block_.recent.lost, block_.recent.counters); }
  double total_loss() const {
    return share_lost(static_cast<double>(block_.lost), block_.counters);
  }
  std::string total(std::string_view name) const {
    return block_.counters.contains(name) ? find(block_.counters, name).to_json() : "";
  }

 private:
  static double number(const Value::Map& map, std::string_view name) {
    return find(map, name).is_number() ? find(map, name).as_number() : 0;
  }
  static double share_lost(double lost, const Value::Map& counts) {
    return lost > 0 ? lost / (lost + number(counts, "packets_good")) : 0;
  }

  const BlockStatus& block_;
};

std::string bit_rate_text(double rate) {
  return rate >= 1e9 ? fmt::format("{:.2f} Gb/s", rate / 1e9)
                     : fmt::format("{:.1f} Mb/s", rate / 1e6);
}

// One packet in a million must not show as none.
std::string loss_share_text(double share) {
  return share > 0 && share < 1e-4 ? "<0.01%" : fmt::format("{:.2f}%", 100 * share);
}

void append_traffic(Lines& lines, const Process& process, const Report& report, int width) {
  Table table({{"BLOCK", true},
               {"WAY", true, 4},
               {"PACKETS/S"},
               {"RATE"},
               {"LOSS NOW"},
               {"OVERALL"},
               {"PACKETS", false, 3},
               {"MISSING"},
               {"LATE", false, 2},
               {"REPEATED", false, 5},
               {"INVALID", false, 1},
               {"DROPPED"}});
  Lines notes;
  for (const BlockStatus& block : report.status.blocks) {
    const Traffic traffic(block);
    if (!traffic.exists()) continue;
    const bool receives = traffic.receives();
    table.add(
        {block.name, receives ? "in" : "out", fmt::format("{:.0f}", traffic.packet_rate()),
         bit_rate_text(traffic.bit_rate()), receives ? loss_share_text(traffic.recent_loss()) : "",
         receives ? loss_share_text(traffic.total_loss()) : "",
         traffic.total(receives ? "packets_good" : "packets_sent"),
         traffic.total("packets_missing"), traffic.total("packets_late"),
         traffic.total("packets_duplicate"), traffic.total("packets_invalid"),
         traffic.total("kernel_drops")},
        traffic.recent_loss() > 0  ? Style::bad
        : traffic.total_loss() > 0 ? Style::warning
                                   : Style::plain);
    if (const std::string silence = silence_text(block); !silence.empty())
      notes.push_back({silence, Style::warning});
    if (const std::string skipped = traffic.total("numbers_skipped");
        !skipped.empty() && skipped != "0")
      notes.push_back({fmt::format("{}: {} sequence numbers were skipped between sequences",
                                   block.name, skipped),
                       Style::warning});
    if (const Value& silent = find(block.counters, "silent_sources");
        silent.is_list() && !silent.as_list().empty())
      notes.push_back(
          {fmt::format("{}: silent sources {}", block.name, silent.to_json()), Style::bad});
  }
  if (table.is_empty()) return;
  append_title(lines, process, report);
  table.append_to(lines, width);
  lines.insert(lines.end(), notes.begin(), notes.end());
}

Lines traffic_lines(const std::vector<Process>& processes, int width) {
  Lines lines;
  for (const Process& process : processes) {
    for (const Report& report : process.reports) append_traffic(lines, process, report, width);
  }
  if (lines.empty()) lines.push_back({"No pipeline captures or transmits."});
  return lines;
}

void print_traffic(const std::vector<Process>& processes) {
  Value::List list;
  for (const Process& process : processes) {
    for (const Report& report : process.reports) {
      for (const BlockStatus& block : report.status.blocks) {
        const Traffic traffic(block);
        if (!traffic.exists()) continue;
        list.emplace_back(Value::Map{{"pid", process.pid},
                                     {"pipeline", report.status.name},
                                     {"block", block.name},
                                     {"way", traffic.receives() ? "in" : "out"},
                                     {"packets_per_s", traffic.packet_rate()},
                                     {"bits_per_s", traffic.bit_rate()},
                                     {"recent_loss", traffic.recent_loss()},
                                     {"total_loss", traffic.total_loss()},
                                     {"stale", report.is_stale()},
                                     {"counters", block.counters}});
      }
    }
  }
  fmt::print("{}\n", Value(list).to_json(2));
}

}  // namespace

void like_bmon(const WatchArguments& arguments) { show({traffic_lines, print_traffic}, arguments); }

}  // namespace bifrost::monitor
