#include <pwd.h>

#include <bifrost/blocks/pipeline/status/publisher.hpp>
#include <bifrost/blocks/pipeline/status/rates.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/monitor/process_logs.hpp>
#include <bifrost/tools/monitor/survey.hpp>
#include <bifrost/tools/monitor/wording.hpp>
#include <iterator>
#include <sstream>

namespace bifrost::monitor {
namespace {

using detail::ProcessEntry;

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string rank_text(const RankStatus& rank) {
  return rank.count == 0 ? ""
                         : fmt::format("  rank {} of {} on {}", rank.number, rank.count, rank.host);
}

// Returns false unless the folder's owner has such a process.
bool read_facts(const ProcessEntry& entry, Process& process) {
  process.pid = entry.pid;
  const passwd* user = getpwuid(entry.owner);
  process.user = user != nullptr ? user->pw_name : std::to_string(entry.owner);

  const std::filesystem::path folder = fmt::format("/proc/{}", entry.pid);
  const std::string stat = detail::read_whole(folder / "stat");
  // Counted from the field after the name, which may hold anything.
  const std::vector<std::string> fields = words_of(stat.substr(stat.rfind(')') + 1));
  if (fields.size() < 22 || fields[0] == "Z" ||
      std::ranges::count(words_of(detail::proc_value(folder / "status", "Uid")),
                         std::to_string(entry.owner)) == 0)
    return false;
  const auto field = [&](std::size_t i) { return detail::parse_integer(fields[i]).value_or(0); };
  const auto seconds = [](Index nticks) {
    return static_cast<double>(nticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
  };
  process.age_s =
      std::max(0.01, std::atof(detail::read_whole("/proc/uptime").c_str()) - seconds(field(19)));
  process.cpu_s = seconds(field(11) + field(12));
  process.cpu_load = process.cpu_s / process.age_s;
  process.nthread = field(17);
  // Rings are mapped twice, and would count twice.
  const Index proportional =
      std::atoll(detail::proc_value(folder / "smaps_rollup", "Pss:").c_str()) * 1024;
  process.resident_nbyte = proportional > 0 ? proportional : field(21) * sysconf(_SC_PAGESIZE);
  std::string command = detail::read_whole(folder / "cmdline");
  std::ranges::replace(command, '\0', ' ');
  process.command = detail::trim(command);
  return true;
}

// Returns the folders of their process logs.
std::set<std::string> read_reports(const std::filesystem::path& folder, Process& process) {
  std::set<std::string> covered;
  for (const std::filesystem::path& path : entries_of(folder)) {
    const std::optional<SmallFile> file =
        path.extension() == ".json" ? read_small_file(path) : std::nullopt;
    if (!file) continue;
    try {
      const Value::Map record = Value::from_json(file->text).as_map();
      if (find(record, "version") != Value(detail::status_file_version)) continue;
      for (const Value& name : find(record, "log_folders").as_list())
        covered.insert(name.as_text());
      process.reports.push_back({PipelineStatus::from_map(find(record, "pipeline").as_map()),
                                 file->age_s, false,
                                 path.filename().string().starts_with("rank-")});
    } catch (const Error&) {
      continue;
    }
  }
  std::ranges::sort(process.reports, {}, [](const Report& report) {
    return std::tie(report.status.rank.number, report.status.name);
  });
  return covered;
}

void drop_relayed_doubles(std::vector<Process>& processes) {
  std::set<std::pair<std::string, int>> at_first_hand;
  for (const Process& process : processes) {
    for (const Report& report : process.reports) {
      if (!report.is_relayed)
        at_first_hand.emplace(report.status.rank.job, report.status.rank.number);
    }
  }
  for (Process& process : processes) {
    std::erase_if(process.reports, [&](const Report& report) {
      const RankStatus& rank = report.status.rank;
      return report.is_relayed && at_first_hand.contains({rank.job, rank.number});
    });
  }
}

void add_logged_blocks(const std::filesystem::path& folder, const std::set<std::string>& covered,
                       Process& process) {
  std::optional<Report> report = report_from_logs(folder, covered);
  // Logs from before it started are those of an earlier process with that id.
  if (report && report->age_s < process.age_s + 1) process.reports.push_back(std::move(*report));
}

}  // namespace

Value::Map Process::to_map() const {
  Value::List pipelines;
  for (const Report& report : reports) {
    Value::Map map = report.status.to_map();
    map.insert({{"age_seconds", report.age_s},
                {"stale", report.is_stale()},
                {"relayed", report.is_relayed}});
    pipelines.emplace_back(std::move(map));
  }
  return {{"pid", pid},         {"user", user},          {"command", command},
          {"seconds", age_s},   {"cpu_load", cpu_load},  {"resident_nbyte", resident_nbyte},
          {"nthread", nthread}, {"pipelines", pipelines}};
}

std::vector<Process> Survey::look() {
  const auto is_unwanted = [&](const ProcessEntry& entry) {
    return !pids_.empty() && std::ranges::count(pids_, entry.pid) == 0;
  };
  std::vector<ProcessEntry> logs = detail::log_folders();
  std::erase_if(logs, is_unwanted);
  std::vector<Process> processes;
  for (const ProcessEntry& entry : detail::held_status_folders()) {
    if (is_unwanted(entry)) continue;
    Process& process = processes.emplace_back();
    const bool is_visible = read_facts(entry, process);
    const std::set<std::string> covered = read_reports(entry.path, process);
    // A child that it forked may hold the folder after it has gone.
    if (!is_visible)
      std::erase_if(process.reports, [](const Report& report) { return report.is_stale(); });
    const auto own_logs = std::ranges::find_if(logs, [&](const ProcessEntry& each) {
      return each.pid == entry.pid && each.owner == entry.owner;
    });
    if (is_visible)
      add_logged_blocks(own_logs == logs.end() ? entry.path / "logs" : own_logs->path, covered,
                        process);
    if (own_logs != logs.end()) logs.erase(own_logs);
    // A pipeline that has begun to publish meanwhile is left for the next look.
    if (Process again; !process.reports.empty() && process.reports.back().is_from_logs &&
                       read_reports(entry.path, again) != covered)
      process.reports.pop_back();
  }
  for (const ProcessEntry& entry : logs) {
    if (Process& process = processes.emplace_back(); read_facts(entry, process))
      add_logged_blocks(entry.path, {}, process);
  }
  drop_relayed_doubles(processes);
  std::erase_if(processes, [](const Process& process) { return process.reports.empty(); });
  std::ranges::sort(processes, {}, &Process::pid);
  compare_with_last(processes);
  return processes;
}

void Survey::compare_with_last(std::vector<Process>& processes) {
  const auto now = std::chrono::steady_clock::now();
  const double seconds =
      std::chrono::duration<double>(now - std::exchange(looked_at_, now)).count();
  for (Process& process : processes) {
    const auto before = std::ranges::find(last_, process.pid, &Process::pid);
    if (before == last_.end()) continue;
    process.cpu_load = std::max(0.0, process.cpu_s - before->cpu_s) / seconds;
    if (!process.reports.back().is_from_logs) continue;
    const std::vector<BlockStatus>& earlier = before->reports.back().status.blocks;
    for (BlockStatus& block : process.reports.back().status.blocks) {
      const auto same = std::ranges::find(earlier, block.name, &BlockStatus::name);
      if (same == earlier.end()) continue;
      const RecentStatus logged = block.recent;
      detail::set_recent(block, *same, seconds);
      block.recent = {
          logged.load, logged.acquire,    logged.reserve,       logged.process, logged.gulps, 0,
          0,           block.recent.lost, block.recent.counters};
    }
  }
  last_ = processes;
}

std::vector<Process> Survey::look_once() {
  constexpr std::chrono::milliseconds pause{100};
  constexpr int most_pauses = 10;
  std::vector<Process> processes = look();
  for (int npause = 0; const int pid : pids_) {
    while (std::ranges::count(processes, pid, &Process::pid) == 0) {
      if (detail::has_ended(pid)) detail::fail("there is no process {}", pid);
      if (++npause > most_pauses)
        detail::fail("process {} has published no pipeline in {}", pid,
                     detail::runtime_folder().string());
      std::this_thread::sleep_for(pause);
      processes = look();
    }
  }
  // Logs have totals of packets, but no rates.
  const auto lacks_rates = [](const Process& process) {
    const Report& report = process.reports.back();
    return report.is_from_logs &&
           std::ranges::any_of(report.status.blocks,
                               [](const BlockStatus& block) { return !block.counters.empty(); });
  };
  if (std::ranges::none_of(processes, lacks_rates)) return processes;
  std::this_thread::sleep_for(5 * pause);
  return look();
}

void append_title(Lines& lines, const Process& process, const Report& report) {
  const PipelineStatus& status = report.status;
  if (!lines.empty()) lines.emplace_back();
  std::string title =
      fmt::format("{}{}  PID {}  {}  {} {}", status.name, rank_text(status.rank),
                  report.is_relayed ? status.rank.pid : process.pid, process.user, status.state,
                  clock_time(report.is_from_logs ? process.age_s : status.seconds));
  if (process.nthread > 0 && !report.is_relayed)
    title += fmt::format("  CPU {}  memory {}", percent(process.cpu_load),
                         brief_bytes(static_cast<double>(process.resident_nbyte)));
  lines.push_back({status.url.empty() ? title : title + "  " + status.url, Style::strong});
  if (report.is_stale())
    lines.push_back(
        {fmt::format("STALE: it has said nothing for {:.0f} s", report.age_s), Style::bad});
}

void print_json(const std::vector<Process>& processes) {
  Value::List list;
  for (const Process& process : processes) list.emplace_back(process.to_map());
  fmt::print("{}\n", Value(list).to_json(2));
}

}  // namespace bifrost::monitor
