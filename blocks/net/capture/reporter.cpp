#include <bifrost/blocks/net/capture/reporter.hpp>
#include <bifrost/blocks/net/capture/sorter.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {
namespace {

struct Count {
  const char* name;
  Index CaptureStats::* member;
  /// For those that deserve a warning.
  const char* trouble = nullptr;
};

constexpr std::array<Count, 17> counts{{
    {"packets_good", &CaptureStats::packets_good},
    {"packets_missing", &CaptureStats::packets_missing, "missing"},
    {"packets_late", &CaptureStats::packets_late, "late"},
    {"packets_duplicate", &CaptureStats::packets_duplicate, "duplicate"},
    {"packets_invalid", &CaptureStats::packets_invalid},
    {"invalid_size", &CaptureStats::invalid_size, "of the wrong size"},
    {"invalid_header", &CaptureStats::invalid_header, "with a bad header"},
    {"invalid_source", &CaptureStats::invalid_source, "from a source outside src0 and nsrc"},
    {"invalid_flag", &CaptureStats::invalid_flag, "marked invalid"},
    {"invalid_stray", &CaptureStats::invalid_stray,
     "that disagree with the others in time or setup"},
    {"packets_control", &CaptureStats::packets_control},
    {"packets_unrelated", &CaptureStats::packets_unrelated},
    {"packets_truncated", &CaptureStats::packets_truncated, "cut short by the recording"},
    {"kernel_drops", &CaptureStats::kernel_drops,
     "dropped by the kernel because the pipeline fell behind"},
    {"numbers_skipped", &CaptureStats::numbers_skipped},
    {"bytes_good", &CaptureStats::bytes_good},
    {"sequences", &CaptureStats::sequences},
}};

}  // namespace

Value::Map CaptureStats::to_map() const {
  Value::Map map{{"silent_sources", Value::List(silent_sources.begin(), silent_sources.end())}};
  for (const Count& count : counts) map[count.name] = this->*count.member;
  return map;
}

namespace detail::net {
namespace {

constexpr std::chrono::seconds report_interval{10};
constexpr std::size_t most_named = 16;
constexpr Index least_silence_nset = 4;

std::string list_of(const std::vector<Index>& sources) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(sources.size(), most_named); ++i)
    names.push_back(std::to_string(sources[i]));
  if (sources.size() > most_named)
    names.push_back(fmt::format("and {} more", sources.size() - most_named));
  return (sources.size() == 1 ? "source " : "sources ") + join(names);
}

std::vector<Index> without(const std::vector<Index>& all, const std::vector<Index>& others) {
  std::vector<Index> result;
  std::ranges::set_difference(all, others, std::back_inserter(result));
  return result;
}

Rational position_of(const Window& window, Index number) {
  const std::optional<Rational> seconds = set_duration(window.layout());
  return seconds ? window.layout().header.axes[0].scale_in("s").offset +
                       *seconds * (number - window.first())
                 : number;
}

}  // namespace

void Reporter::note_end(const Window& window) { end_ = position_of(window, window.unready()); }

void Reporter::report_sequence(const Window& window) {
  if (!end_) return;
  const double jump = (position_of(window, window.first()) - *end_).to_double();
  const std::string begins =
      fmt::format("sequence {} begins", printable(window.layout().header.name));
  if (jump == 0)
    return log(Severity::notice, fmt::format("{}: the setup changes, so {}", block_, begins));
  warn("{}: the packets disagree with those before: they jump {} by {:.9g} {}, so {}", block_,
       jump < 0 ? "back" : "ahead", std::abs(jump),
       set_duration(window.layout()) ? "s" : "sequence numbers", begins);
}

void Reporter::report_losses(const CaptureStats& stats, Time now, bool at_end) {
  if (!at_end && reported_at_ && now - *reported_at_ < report_interval) return;
  std::vector<std::string> parts;
  for (const Count& count : counts) {
    const Index added = stats.*count.member - reported_.*count.member;
    if (count.trouble != nullptr && added > 0)
      parts.push_back(fmt::format("{} {}", added, count.trouble));
  }
  if (parts.empty()) return;
  warn("{}: beside {} good packets{}: {}", block_, stats.packets_good - reported_.packets_good,
       reported_at_ ? " since the last report" : "", join(parts));
  reported_ = stats;
  reported_at_ = now;
}

void Reporter::report_sources(const Window& window, CaptureStats& stats) {
  // A second, or all of a shorter sequence.
  const std::optional<Rational> seconds = set_duration(window.layout());
  const Index second_nset =
      seconds ? std::min<Rational>(1 / *seconds, 1 << 30).floor() : window.width();
  Index limit = std::max(least_silence_nset, second_nset);
  if (window.is_spent()) limit = std::clamp<Index>(window.nheard(), 1, limit);

  std::vector<Index> silent;
  for (Index source = 0; source < std::ssize(window.silences()); ++source) {
    const Index nset = window.silences()[source];
    if (nset >= limit || (nset > 0 && std::ranges::binary_search(stats.silent_sources, source)))
      silent.push_back(source);
  }
  if (const auto added = without(silent, stats.silent_sources); !added.empty())
    warn("{}: silent, and filled with flagged zeros: {} (counted from 0)", block_, list_of(added));
  if (const auto back = without(stats.silent_sources, silent); !back.empty())
    log(Severity::notice, fmt::format("{}: heard again: {}", block_, list_of(back)));
  stats.silent_sources = std::move(silent);
}

void Reporter::report_quiet(std::chrono::duration<double> quiet, const Window* window) {
  const std::optional<Rational> seconds =
      window == nullptr ? std::nullopt : set_duration(window->layout());
  const double limit = window == nullptr ? 10 : std::max(2.0, 3 * seconds.value_or(0).to_double());
  if (std::exchange(is_quiet_, quiet.count() > limit) == (quiet.count() > limit)) return;
  if (is_quiet_)
    return warn("{}: all sources are silent: no packet for {:.0f} s", block_, quiet.count());
  log(Severity::notice, fmt::format("{}: packets are coming in", block_));
}

}  // namespace detail::net
}  // namespace bifrost
