#include <fmt/format.h>

#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/wording.hpp>
#include <cmath>

namespace bifrost::monitor {

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string brief_bytes(double nbyte) {
  constexpr std::string_view prefixes = "BKMGTPE";
  std::size_t power = 0;
  for (; nbyte >= 999.5 && power + 1 < prefixes.size(); ++power) nbyte /= 1024;
  return fmt::format("{:.{}f}{}", nbyte, power > 0 && nbyte < 99.95 ? 1 : 0, prefixes[power]);
}

std::string clock_time(double seconds) {
  const auto whole = static_cast<Index>(std::clamp(seconds, 0.0, 1e15));
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string core_list(const std::vector<int>& cores) {
  return detail::join(detail::runs_of(cores), ",");
}

std::string bottleneck_text(const PipelineStatus& status) {
  const auto slowest = std::ranges::find(status.blocks, status.bottleneck, &BlockStatus::name);
  if (slowest == status.blocks.end()) return "No bottleneck";
  return fmt::format("Bottleneck: {}, {} busy", slowest->name, percent(slowest->recent.load));
}

bool is_losing(const BlockStatus& block) { return !block.best_effort && block.recent.lost > 0; }

std::string silence_text(const BlockStatus& block) {
  const bool is_silent = find(block.recent.counters, "packets_good") == Value(0.0) &&
                         !block.finished && block.recent.reserve < 0.5;
  return is_silent ? block.name + ": no good packets are coming" : "";
}

std::string loss_text(const PipelineStatus& status) {
  std::vector<std::string> parts;
  for (const BlockStatus& block : status.blocks) {
    if (block.lost > 0 && !block.best_effort)
      parts.push_back(fmt::format("{} {} at {}", block.lost, block.lost_unit, block.name));
  }
  if (parts.empty()) return "Nothing lost";
  const bool goes_on = std::ranges::any_of(status.blocks, is_losing);
  return (status.state == "ended" ? "Lost: "
          : goes_on               ? "LOSING DATA: "
                                  : "Lost earlier: ") +
         detail::join(parts);
}

}  // namespace bifrost::monitor
