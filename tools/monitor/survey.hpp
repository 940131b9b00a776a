#pragma once

#include <bifrost/blocks/pipeline/status.hpp>
#include <bifrost/tools/monitor/table.hpp>

namespace bifrost::monitor {

/// A pipeline as its process last described it.
struct Report {
  PipelineStatus status;
  double age_s = 0;
  /// Pieced together from process logs.
  bool is_from_logs = false;
  /// Of another rank of the job, from which this process, as rank 0, has it.
  bool is_relayed = false;

  /// Its process is stopped, or cannot write.
  bool is_stale() const { return age_s > 4; }
};

struct Process {
  int pid = 0;
  std::string user{};
  // These stay empty for a process that this one cannot see, as in another container.
  std::string command{};
  double age_s = 0;
  double cpu_s = 0;
  /// In cores, since the last look or else since it started.
  double cpu_load = 0;
  Index resident_nbyte = 0;
  Index nthread = 0;
  std::vector<Report> reports{};

  Value::Map to_map() const;
};

/// Finds the running pipelines. It changes nothing, and passes over whatever it cannot read.
class Survey {
 public:
  /// No process ids mean all.
  explicit Survey(std::vector<int> pids) : pids_(std::move(pids)) {}

  std::vector<Process> look();
  /// For a single look. It gives a process that is only starting a moment, and throws if one that
  /// was asked for has no pipeline.
  std::vector<Process> look_once();

 private:
  void compare_with_last(std::vector<Process>& processes);

  std::vector<int> pids_;
  std::vector<Process> last_;
  std::chrono::steady_clock::time_point looked_at_;
};

/// The first lines about a pipeline, the same in every monitor.
void append_title(Lines& lines, const Process& process, const Report& report);
inline const Line nothing_runs{"No pipeline is running."};

void print_json(const std::vector<Process>& processes);

}  // namespace bifrost::monitor
