#include <sys/vfs.h>
#include <unistd.h>

#include <bifrost/blocks/ranks/job/member.hpp>
#include <bifrost/blocks/ranks/ranks.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <ranges>
#include <set>

namespace bifrost {
namespace detail::ranks {
namespace {

// After a failure, the others get so long to tidy up before our exit has the launcher kill them.
constexpr double farewell_s = 5;

double rank_timeout_s() {
  const std::string text = environment("BIFROST_RANK_TIMEOUT");
  const double seconds = text.empty() ? 10 : parse_number(text).value_or(0);
  if (seconds < 2) fail("BIFROST_RANK_TIMEOUT is '{}', but must be 2 seconds or more", text);
  return seconds;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool is_on_network(std::filesystem::path file) {
  // NFS, Lustre, GPFS, BeeGFS, Ceph and SMB.
  constexpr std::array<std::uint32_t, 7> kinds{0x6969,     0x0BD00BD0, 0x47504653, 0x19830326,
                                               0x00C36400, 0xFF534D42, 0xFE534D42};
  struct statfs facts{};
  while (statfs(file.c_str(), &facts) != 0 && file.has_relative_path()) file = file.parent_path();
  return std::ranges::count(kinds, static_cast<std::uint32_t>(facts.f_type)) > 0;
}

// A status travels without them.
Value::Map headers_of(const PipelineStatus& status) {
  Value::Map headers;
  for (const BlockStatus& block : status.blocks) {
    for (const OutputStatus& output : block.outputs) {
      if (output.header) headers[output.ring] = output.header->to_map();
    }
  }
  return headers;
}

std::string how_it_ended(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Cancelled&) {
    return "was cancelled";
  } catch (const BlockError& error) {
    return fmt::format("has failed: {}: {}", error.block(), error.cause());
  } catch (...) {
    return "has failed: " + message_of(failure);
  }
}

}  // namespace

Member& Member::of(Graph& graph, std::shared_ptr<Transport> transport) {
  if (!graph.partner) {
    auto member =
        std::make_unique<Member>(graph, transport ? std::move(transport) : process_transport());
    const std::lock_guard lock(graph.mutex);
    if (graph.started) fail("a pipeline cannot join a job once it has started");
    graph.partner = std::move(member);
  }
  return static_cast<Member&>(*graph.partner);
}

Member::Member(Graph& graph, std::shared_ptr<Transport> transport)
    : graph_(graph),
      transport_(std::move(transport)),
      timeout_s_(rank_timeout_s()),
      outbox_(*transport_),
      inbox_(*transport_, 0, order_tag),
      place_{transport_->rank(), transport_->nrank(), host_name(), getpid()} {}

void Member::declare(LinkEnd end) {
  for (const LinkEnd& other : ends_) {
    if (other.link == end.link && other.sends() == end.sends()) {
      fail("{} already {} link '{}' on this rank: give each link a name of its own", other.block,
           end.sends() ? "sends" : "receives", end.link);
    }
  }
  // A block comes after those that feed it, and the one that declares is the last so far.
  std::set<const Node*> upstream{&graph_.nodes.back()};
  for (const Node& node : std::views::reverse(graph_.nodes)) {
    if (!upstream.contains(&node)) continue;
    for (const Edge& edge : node.inputs) upstream.insert(edge.from);
    if (const auto source = std::ranges::find(ends_, node.name, &LinkEnd::block);
        source != ends_.end())
      end.sources.push_back(source->link);
  }
  ends_.push_back(std::move(end));
}

Link Member::await_link(const std::string& name) {
  const Waiting waiting(WaitFor::input);
  std::unique_lock lock(mutex_);
  if (!roster_came_.wait(lock, graph_.cancellation.get_token(),
                         [&] { return roster_.has_value(); }))
    throw Cancelled();
  return roster_->at(name);
}

void Member::note_output(const std::filesystem::path& file) {
  const std::lock_guard lock(mutex_);
  new_outputs_.push_back(file);
}

RankStatus Member::place() const {
  const std::lock_guard lock(mutex_);
  return place_;
}

void Member::join() {
  Transport::Use before = transport_->use;
  if (before == Transport::Use::failed) fail("the job has failed, and can run no more pipelines");
  if (before == Transport::Use::in_run ||
      !transport_->use.compare_exchange_strong(before, Transport::Use::in_run))
    fail("a rank can have only one pipeline in the job at a time");
  has_joined_ = true;
  if (transport_->rank() == 0)
    coordinator_.emplace(*transport_, timeout_s_,
                         graph_.options.publish_status && !graph_.is_check());
  post({{"version", protocol_version},
        {"host", place_.host},
        {"is_check", graph_.is_check()},
        {"ends", to_value(ends_)}});
}

void Member::fail_for_job(const std::string& cause) {
  knows_of_failure_ = true;
  graph_.fail_with(std::make_exception_ptr(RankError(cause)));
}

void Member::obey(const Note& order) {
  coordinators_silence_.emplace();
  if (order.contains("roster")) {
    const std::lock_guard lock(mutex_);
    roster_ = roster_from(order.at("roster"));
    place_.job = find(order, "job").as_text();
    roster_came_.notify_all();
  }
  if (order.contains("stop")) {
    knows_of_stop_ = true;
    graph_.stop.request_stop();
  }
  if (order.contains("failed")) fail_for_job(order.at("failed").as_text());
  if (order.contains("absent")) {
    is_cut_off_ = true;
    fail_for_job("rank 0 has ended without running this pipeline");
  }
  if (order.contains("over")) {
    is_over_ = true;
    post({{"bye", true}});
  }
}

void Member::report(bool have_blocks_finished) {
  std::unique_lock lock(mutex_);
  const std::vector<std::filesystem::path> outputs = std::exchange(new_outputs_, {});
  lock.unlock();
  for (const std::filesystem::path& file : outputs)
    post({{"output", file.string()}, {"host", is_on_network(file) ? "" : place_.host}});

  // A cancellation requests a stop too, but only after itself.
  const bool is_stopping = graph_.stop.stop_requested();
  if (graph_.cancellation.stop_requested() && !std::exchange(knows_of_failure_, true)) {
    graph_.fail_with(std::make_exception_ptr(Cancelled()));
    post({{"failed", how_it_ended(graph_.failure)}});
  }
  if (is_stopping && !knows_of_failure_ && !std::exchange(knows_of_stop_, true))
    post({{"stop", true}});

  const bool is_newly_done = have_blocks_finished && !std::exchange(has_said_done_, true);
  if (own_silence_.listen() < beat_interval_s && !is_newly_done) return;
  own_silence_.reset();
  if (is_newly_done) {
    const std::lock_guard ending(graph_.mutex);
    graph_.ended = true;
  }
  const PipelineStatus status = status_of(graph_);
  Note beat;
  if (has_said_done_) beat["done"] = true;
  if (graph_.is_check()) beat["headers"] = headers_of(status);
  beat["status"] = status.to_map();
  post(beat);
}

bool Member::exchange_notes(bool have_blocks_finished) {
  if (!has_joined_) join();
  if (!is_over_) report(have_blocks_finished);
  const bool have_all_left = !coordinator_ || coordinator_->look();
  while (const std::optional<Note> order = is_over_ ? std::nullopt : inbox_.take()) obey(*order);
  if (coordinators_silence_ && !is_over_ && coordinators_silence_->listen() > timeout_s_) {
    is_cut_off_ = true;
    fail_for_job(fmt::format("rank 0 has said nothing for {:g} s", timeout_s_));
  }
  return outbox_.is_empty() && is_over_ && have_all_left;
}

bool Member::look(bool have_blocks_finished) {
  bool has_ended = is_cut_off_;
  try {
    has_ended = has_ended || exchange_notes(have_blocks_finished);
  } catch (const Error&) {
    is_cut_off_ = knows_of_failure_ = true;
    graph_.fail_with(std::current_exception());
  }
  if (!have_blocks_finished) return false;
  if (knows_of_failure_ && !wait_to_leave_) wait_to_leave_.emplace();
  if (!has_ended && !(wait_to_leave_ && wait_to_leave_->listen() > farewell_s)) return false;
  if (coordinator_) final_statuses_ = coordinator_->statuses();
  coordinator_.reset();
  if (has_joined_)
    transport_->use = knows_of_failure_ ? Transport::Use::failed : Transport::Use::idle;
  return true;
}

}  // namespace detail::ranks

void join_job(Pipeline& pipeline) { detail::ranks::Member::of(detail::Graph::of(pipeline)); }

}  // namespace bifrost
