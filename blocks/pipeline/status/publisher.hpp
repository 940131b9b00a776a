#pragma once

#include <bifrost/blocks/pipeline/proclog.hpp>
#include <bifrost/blocks/pipeline/status.hpp>
#include <functional>
#include <thread>

namespace bifrost::detail {

inline constexpr int status_file_version = 1;

/// What a status file holds. The folders are those of its process logs.
std::string status_record(const PipelineStatus& status, Value::List log_folders = {});

/// Writes a pipeline's status and its process logs up to twice a second, on a thread of its own.
class Publisher {
 public:
  explicit Publisher(std::function<PipelineStatus()> status);
  ~Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;

 private:
  void publish_until(const std::stop_token& stop);
  void publish(const PipelineStatus& status);
  void log_layout(const PipelineStatus& status, const BlockStatus& block,
                  const std::string& folder);
  void log_changes(const BlockStatus& block, const std::string& folder);
  std::string ring_log_name(const std::string& ring) const;
  /// Marks the log to be written, if the values differ from the last.
  void update(const std::string& owner, const std::string& name, const Value::Map& values);

  struct Log {
    std::unique_ptr<ProcLog> file;
    std::optional<Value::Map> values;
    std::shared_ptr<const Header> header;
    bool is_due = false;
  };

  std::function<PipelineStatus()> status_;
  std::string file_;
  /// Never written: it keeps the name of the pipeline's folder from others.
  std::optional<ProcLog> reservation_;
  std::string folder_;
  /// By the block and the name that it asked for.
  std::map<std::pair<std::string, std::string>, Log> logs_;
  std::jthread thread_;
};

}  // namespace bifrost::detail
