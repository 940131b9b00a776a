#pragma once

#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/blocks/ranks/job/coordinator.hpp>
#include <condition_variable>

namespace bifrost::detail::ranks {

/// One rank's part in a job. It reports to rank 0, and obeys its orders.
class Member final : public Partner {
 public:
  /// Joins the job, unless the pipeline has done so. By default with the process's transport.
  static Member& of(Graph& graph, std::shared_ptr<Transport> transport = nullptr);

  Member(Graph& graph, std::shared_ptr<Transport> transport);

  Transport& transport() const { return *transport_; }
  /// Before the run.
  void declare(LinkEnd end);
  /// Waits until all ranks have declared theirs. Throws `Cancelled` if the job fails first.
  Link await_link(const std::string& name);

  /// After a run, on rank 0: how each rank ended.
  const std::vector<PipelineStatus>& final_statuses() const { return final_statuses_; }

  bool look(bool have_blocks_finished) override;
  void note_output(const std::filesystem::path& file) override;
  RankStatus place() const override;

 private:
  void join();
  void obey(const Note& order);
  void report(bool have_blocks_finished);
  bool exchange_notes(bool have_blocks_finished);
  void fail_for_job(const std::string& cause);
  void post(const Note& report) { outbox_.post(0, report_tag, report); }

  Graph& graph_;
  std::shared_ptr<Transport> transport_;
  double timeout_s_;
  std::vector<LinkEnd> ends_;
  std::optional<Coordinator> coordinator_;
  std::vector<PipelineStatus> final_statuses_;
  Outbox outbox_;
  Inbox inbox_;
  Silence own_silence_;
  /// From rank 0's first order.
  std::optional<Silence> coordinators_silence_;
  /// From when the run has failed, and its blocks have finished.
  std::optional<Silence> wait_to_leave_;
  bool has_joined_ = false;
  bool knows_of_stop_ = false;
  bool knows_of_failure_ = false;
  bool has_said_done_ = false;
  bool is_over_ = false;
  /// Nothing more is to come from rank 0.
  bool is_cut_off_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any roster_came_;
  std::optional<Roster> roster_;
  RankStatus place_;
  std::vector<std::filesystem::path> new_outputs_;
};

}  // namespace bifrost::detail::ranks
