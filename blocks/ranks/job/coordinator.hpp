#pragma once

#include <bifrost/blocks/pipeline/status.hpp>
#include <bifrost/blocks/ranks/job/notes.hpp>
#include <bifrost/blocks/ranks/job/roster.hpp>
#include <bifrost/blocks/ranks/job/silence.hpp>

namespace bifrost::detail::ranks {

/// Rank 0's part in a run: it hears the reports of all ranks, its own too, and gives the orders.
/// docs/architecture.md lists them.
class Coordinator {
 public:
  /// `publishes` puts the other ranks' status before this host's monitors.
  Coordinator(Transport& transport, double timeout_s, bool publishes);
  ~Coordinator();
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  /// Returns whether every rank has taken its leave.
  bool look();
  /// The latest of each rank.
  std::vector<PipelineStatus> statuses() const;

 private:
  enum class Stage : std::uint8_t { awaited, joined, done, gone };
  struct Peer {
    Inbox inbox;
    Stage stage = Stage::awaited;
    Note joining{};
    Silence silence{};
    PipelineStatus status{};
    std::string status_file{};
  };

  void hear(int rank, const Note& report);
  void note_status(int rank, const Note& report);
  void note_output(int rank, const std::string& host, const std::string& file);
  void start();
  void watch_silences();
  void order_all(const Note& order);
  /// Without a rank, it is the job's own fault.
  void fail_job(const std::string& cause, std::optional<int> rank = std::nullopt);
  std::vector<int> ranks_at(Stage stage) const;

  Outbox outbox_;
  double timeout_s_;
  bool publishes_;
  std::vector<Peer> peers_;
  /// The rank that writes each file, by host and path.
  std::map<std::pair<std::string, std::string>, int> outputs_;
  Silence own_silence_;
  Silence wait_to_start_;
  bool has_told_of_wait_ = false;
  bool has_started_ = false;
  bool is_stopping_ = false;
  bool has_failed_ = false;
  bool is_over_ = false;
};

}  // namespace bifrost::detail::ranks
