#include <algorithm>
#include <bifrost/blocks/pipeline/status/rates.hpp>

namespace bifrost::detail {
namespace {

constexpr double recent_seconds = 2;
constexpr double sample_seconds = 0.4;
constexpr double least_bottleneck_load = 0.5;
constexpr double alike_load = 0.05;

Index whole_counter(const Value::Map& counters, std::string_view name) {
  const Value& value = find(counters, name);
  return value.is_integer() && value.as_number() < 0x1p63 ? value.as_integer() : 0;
}

}  // namespace

void set_recent(BlockStatus& block, const BlockStatus& before, double seconds) {
  if (seconds <= 0) return;
  const auto rate = [&](auto total) {
    return (static_cast<double>(block.*total) - static_cast<double>(before.*total)) / seconds;
  };
  const auto share = [&](auto total) { return std::clamp(rate(total), 0.0, 1.0); };
  block.recent = {.load = share(&BlockStatus::busy_seconds),
                  .acquire = share(&BlockStatus::acquire_seconds),
                  .reserve = share(&BlockStatus::reserve_seconds),
                  .process = rate(&BlockStatus::process_seconds),
                  .gulps = rate(&BlockStatus::ngulp),
                  .bytes_in = rate(&BlockStatus::bytes_in),
                  .bytes_out = rate(&BlockStatus::bytes_out),
                  .lost = rate(&BlockStatus::lost)};
  for (const auto& [name, value] : block.counters) {
    if (value.is_integer())
      block.recent.counters[name] =
          (value.as_number() - static_cast<double>(whole_counter(before.counters, name))) / seconds;
  }
}

void count_loss(BlockStatus& block) {
  const bool captures = block.counters.contains("lost_npacket");
  block.lost_unit = captures ? "packets" : "frames";
  block.lost = captures
                   ? whole_counter(block.counters, "lost_npacket")
                   : std::max({block.frames_lost, whole_counter(block.counters, "frames_not_kept"),
                               whole_counter(block.counters, "frames_incomplete")});
}

std::string bottleneck_of(const std::vector<BlockStatus>& blocks) {
  double most = 0;
  for (const BlockStatus& block : blocks)
    most = std::max(most, block.best_effort ? 0 : block.recent.load);
  // Of threads that are about as busy, one that is being overrun matters most. Within a thread,
  // the block that takes most of the time does.
  const auto rank = [&](const BlockStatus& block) {
    const bool counts = !block.best_effort &&
                        block.recent.load >= std::max(least_bottleneck_load, most - alike_load);
    const bool is_overrun = std::ranges::any_of(blocks, [&](const BlockStatus& other) {
      return other.thread == block.thread && other.frames_lost > 0 && other.recent.lost > 0;
    });
    return std::tuple(counts, is_overrun, block.recent.load, block.recent.process,
                      block.process_seconds);
  };
  const auto found = std::ranges::max_element(blocks, {}, rank);
  return found != blocks.end() && std::get<0>(rank(*found)) ? found->name : "";
}

void StatusHistory::complete(PipelineStatus& status) {
  if (status.state == "built") return;
  if (status.state == "ended") samples_.assign(1, {});
  while (samples_.size() > 1 && samples_[1].seconds <= status.seconds - recent_seconds)
    samples_.pop_front();

  const Sample& first = samples_.front();
  latest_times_.resize(status.blocks.size());
  for (std::size_t i = 0; i < status.blocks.size(); ++i) {
    BlockStatus& block = status.blocks[i];
    // Clocks are read one after another, and a total that fell would pass for a restart.
    const std::array times{&block.acquire_seconds, &block.reserve_seconds, &block.process_seconds,
                           &block.busy_seconds};
    for (std::size_t k = 0; k < times.size(); ++k)
      *times[k] = latest_times_[i][k] = std::max(*times[k], latest_times_[i][k]);
    set_recent(block, first.blocks.empty() ? BlockStatus() : first.blocks[i],
               status.seconds - first.seconds);
  }
  status.bottleneck = bottleneck_of(status.blocks);
  if (status.seconds - samples_.back().seconds >= sample_seconds)
    samples_.push_back({status.seconds, status.blocks});
}

}  // namespace bifrost::detail
