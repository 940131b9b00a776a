#include <bifrost/blocks/pipeline/status/publisher.hpp>
#include <bifrost/blocks/ranks/job/coordinator.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <random>

namespace bifrost::detail::ranks {

Coordinator::Coordinator(Transport& transport, double timeout_s, bool publishes)
    : outbox_(transport), timeout_s_(timeout_s), publishes_(publishes) {
  for (int rank = 0; rank < transport.nrank(); ++rank)
    peers_.push_back({Inbox(transport, rank, report_tag)});
}

Coordinator::~Coordinator() {
  for (const Peer& peer : peers_) {
    if (!peer.status_file.empty()) StatusFolder::of_process().release(peer.status_file);
  }
}

std::vector<PipelineStatus> Coordinator::statuses() const {
  std::vector<PipelineStatus> all(peers_.size());
  std::ranges::transform(peers_, all.begin(), &Peer::status);
  return all;
}

std::vector<int> Coordinator::ranks_at(Stage stage) const {
  std::vector<int> found;
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (peers_[rank].stage == stage) found.push_back(rank);
  }
  return found;
}

void Coordinator::order_all(const Note& order) {
  for (int rank = 0; rank < std::ssize(peers_) && !is_over_; ++rank) {
    if (peers_[rank].stage != Stage::gone) outbox_.post(rank, order_tag, order);
  }
}

void Coordinator::fail_job(const std::string& cause, std::optional<int> rank) {
  if (std::exchange(has_failed_, true)) return;
  if (!rank) return order_all({{"failed", cause}});
  const Value& host = find(peers_[*rank].joining, "host");
  order_all({{"failed", fmt::format("rank {}{} {}", *rank,
                                    host.is_text() ? " on " + host.as_text() : "", cause)}});
}

void Coordinator::note_status(int rank, const Note& report) {
  Peer& peer = peers_[rank];
  peer.status = PipelineStatus::from_map(report.at("status").as_map());
  const Value& headers = find(report, "headers");
  for (BlockStatus& block : peer.status.blocks) {
    for (OutputStatus& output : block.outputs) {
      if (const Value& header = headers.is_map() ? find(headers.as_map(), output.ring) : headers;
          header.is_map())
        output.header = std::make_shared<const Header>(Header::from_map(header.as_map()));
    }
  }
  if (!publishes_ || rank == 0) return;
  try {
    if (peer.status_file.empty())
      peer.status_file = StatusFolder::of_process().claim(fmt::format("rank-{}.json", rank));
    StatusFolder::of_process().write(peer.status_file, status_record(peer.status));
  } catch (const Error& error) {
    publishes_ = false;
    warn("the monitors here may not see the other ranks: {}", error.what());
  }
}

void Coordinator::note_output(int rank, const std::string& host, const std::string& file) {
  constexpr std::size_t most_remembered = 1 << 16;
  if (outputs_.size() == most_remembered) outputs_.clear();
  const int first = outputs_.try_emplace({host, file}, rank).first->second;
  if (first == rank) return;
  fail_job(fmt::format("ranks {} and {} both write {}: put the rank into its name",
                       std::min(first, rank), std::max(first, rank), file));
}

void Coordinator::hear(int rank, const Note& report) {
  Peer& peer = peers_[rank];
  peer.silence.reset();
  if (report.contains("ends")) {
    peer.joining = report;
    peer.stage = Stage::joined;
  }
  if (report.contains("status")) note_status(rank, report);
  if (report.contains("output"))
    note_output(rank, find(report, "host").as_text(), report.at("output").as_text());
  if (report.contains("failed")) fail_job(report.at("failed").as_text(), rank);
  if (report.contains("stop") && !std::exchange(is_stopping_, true)) order_all(report);
  if (report.contains("done")) peer.stage = Stage::done;
  if (report.contains("bye") || report.contains("absent")) peer.stage = Stage::gone;
  if (report.contains("absent")) fail_job("has ended without running this pipeline", rank);
}

void Coordinator::start() {
  has_started_ = true;
  try {
    std::vector<std::vector<LinkEnd>> ends;
    for (const Peer& peer : peers_) {
      if (find(peer.joining, "version") != Value(protocol_version))
        fail("ranks 0 and {} have releases of Bifrost that cannot work together", ends.size());
      if (find(peer.joining, "is_check") != find(peers_[0].joining, "is_check"))
        fail("of ranks 0 and {}, one runs and the other only checks", ends.size());
      ends.push_back(ends_from(peer.joining.at("ends")));
    }
    std::random_device random;
    order_all({{"roster", to_value(roster_of(ends))},
               {"job", fmt::format("{:08x}{:08x}", random(), random())}});
  } catch (const Error& error) {
    fail_job(error.what());
  }
}

void Coordinator::watch_silences() {
  for (int rank = 1; rank < std::ssize(peers_); ++rank) {
    Peer& peer = peers_[rank];
    if (peer.stage == Stage::awaited || peer.stage == Stage::gone ||
        peer.silence.listen() < timeout_s_)
      continue;
    fail_job(fmt::format("has said nothing for {:g} s", timeout_s_), rank);
    peer.stage = Stage::gone;
  }
  if (own_silence_.listen() < beat_interval_s) return;
  own_silence_.reset();
  order_all({});
}

bool Coordinator::look() {
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    while (peers_[rank].stage != Stage::gone) {
      const std::optional<Note> report = peers_[rank].inbox.take();
      if (!report) break;
      hear(rank, *report);
    }
  }
  const std::vector<int> awaited = ranks_at(Stage::awaited);
  if (awaited.empty() && !has_started_ && !has_failed_) start();
  constexpr double usual_start_s = 10;
  if (!awaited.empty() && wait_to_start_.listen() > usual_start_s &&
      !std::exchange(has_told_of_wait_, true))
    log(Severity::notice, fmt::format("waiting for {} to start", ranks_text(awaited)));
  watch_silences();
  if (!is_over_ && awaited.empty() && ranks_at(Stage::joined).empty()) {
    order_all({{"over", true}});
    is_over_ = true;
  }
  return outbox_.is_empty() && ranks_at(Stage::gone).size() == peers_.size();
}

}  // namespace bifrost::detail::ranks
