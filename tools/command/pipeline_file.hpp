#pragma once

#include <bifrost/blocks/script/pipeline_file.hpp>
#include <bifrost/tools/command/job.hpp>
#include <deque>

namespace bifrost::command {

/// The pipelines that this process makes of a file: one, or one for each rank that it stands for.
class FileJobs {
 public:
  FileJobs(const FileArguments& file, RunArguments run, RunMode mode);

  std::vector<Pipeline*> pipelines();
  /// Its errors name the line, and the rank if there are several.
  void run();
  /// After a run, those of all ranks on rank 0, and none on the others.
  std::vector<PipelineStatus> statuses();

 private:
  struct Rank {
    detail::PipelineFile file;
    std::unique_ptr<Job> job;

    void run() const;
  };

  std::deque<Rank> ranks_;
};

}  // namespace bifrost::command
