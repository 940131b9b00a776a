#include <bifrost/blocks/ranks/job/member.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/command/pipeline_file.hpp>
#include <thread>

namespace bifrost::command {
namespace {

std::map<std::string, std::string> settings_of(const FileArguments& arguments) {
  std::map<std::string, std::string> settings;
  for (const std::string& setting : arguments.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError(fmt::format("--set is '{}', but must be KEY=VALUE", setting));
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return settings;
}

// Runs `action`, and puts the rank before any error that is its own.
void on_rank(Pipeline& pipeline, const std::function<void()>& action) {
  try {
    action();
  } catch (const RankError&) {
    throw;
  } catch (const Error& error) {
    const RankStatus rank = pipeline.status().rank;
    if (rank.count < 2) throw;
    detail::fail("rank {}: {}", rank.number, error.what());
  }
}

bool is_hearsay(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const RankError&) {
    return true;
  } catch (...) {
    return false;
  }
}

}  // namespace

FileJobs::FileJobs(const FileArguments& file, RunArguments run, RunMode mode) {
  const std::map<std::string, std::string> settings = settings_of(file);
  for (const std::string& plugin : file.plugins) load_plugin(plugin);
  if (mode != RunMode::run) run.serve.reset();
  for (const auto& transport : file.nrank > 0
                                   ? detail::ranks::local_transports(file.nrank)
                                   : std::vector<std::shared_ptr<detail::ranks::Transport>>(1)) {
    Rank& rank = ranks_.emplace_back(Rank{{file.path, settings, transport}, nullptr});
    PipelineOptions options = rank.file.options();
    options.mode = mode;
    rank.job = std::make_unique<Job>(run, options,
                                     mode == RunMode::run ? rank.file.server() : std::nullopt);
    on_rank(rank.job->pipeline(), [&] { rank.file.build(rank.job->pipeline()); });
  }
}

std::vector<Pipeline*> FileJobs::pipelines() {
  std::vector<Pipeline*> all;
  for (const Rank& rank : ranks_) all.push_back(&rank.job->pipeline());
  return all;
}

void FileJobs::Rank::run() const {
  on_rank(job->pipeline(), [&] {
    try {
      job->run([&] { return job->progress(); });
    } catch (const BlockError& error) {
      file.rethrow(error);
    }
  });
}

void FileJobs::run() {
  if (ranks_.size() == 1) return ranks_.front().run();
  std::vector<std::exception_ptr> failures(ranks_.size());
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    threads.emplace_back([&, i] {
      try {
        ranks_[i].run();
      } catch (...) {
        failures[i] = std::current_exception();
        // One that fails before its run has told nobody.
        if (ranks_[i].job->pipeline().failure()) return;
        for (Pipeline* pipeline : pipelines())
          detail::Graph::of(*pipeline).fail_with(std::make_exception_ptr(RankError("")));
      }
    });
  }
  threads.clear();
  std::erase(failures, nullptr);
  if (!failures.empty()) std::rethrow_exception(std::ranges::min(failures, {}, is_hearsay));
}

std::vector<PipelineStatus> FileJobs::statuses() {
  std::vector<PipelineStatus> all;
  for (const Pipeline* pipeline : pipelines()) all.push_back(pipeline->status());
  if (all.front().rank.count <= std::ssize(all)) return all;
  return detail::ranks::Member::of(detail::Graph::of(*pipelines().front())).final_statuses();
}

}  // namespace bifrost::command
