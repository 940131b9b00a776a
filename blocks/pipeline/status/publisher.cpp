#include <pthread.h>

#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/status/publisher.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/status_folder.hpp>
#include <bifrost/core/host/topology.hpp>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <set>

namespace bifrost::detail {
namespace {

// A run that is over by then costs nothing.
constexpr std::chrono::milliseconds first_delay{100};
constexpr std::chrono::nanoseconds shortest_interval = std::chrono::milliseconds(500);
constexpr std::chrono::nanoseconds longest_interval = std::chrono::seconds(2);
// Between those, a large pipeline publishes less often, so that it takes one part in so many of a
// core.
constexpr int rest_per_work = 200;

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

Value::Map numbered(const std::string& key, const Value::List& items) {
  Value::Map map{{"n" + key, items.size()}};
  for (std::size_t i = 0; i < items.size(); ++i) map[fmt::format("{}{}", key, i)] = items[i];
  return map;
}

Value::Map perf_of(const BlockStatus& block) {
  // A block that is stuck shows the whole stretch.
  const double gulps = block.recent.gulps > 0 ? block.recent.gulps : 0.5;
  const bool acquires = !block.inputs.empty() || block.acquire_seconds > 0;
  return {{"acquire_time", acquires ? Value(block.recent.acquire / gulps) : -1},
          {"reserve_time", block.outputs.empty() ? Value(-1) : block.recent.reserve / gulps},
          {"process_time", block.recent.process / gulps}};
}

Value::Map ring_log_of(const RingStatus& ring) {
  return {{"space", to_string(ring.space)},
          {"binding", ring.numa_nodes.size() == 1 ? ring.numa_nodes[0] : -1},
          {"alignment", 64},
          {"ghost", 0},
          {"span", ring.capacity_nbyte},
          {"stride", ring.capacity_nbyte},
          {"nringlet", ring.nringlet}};
}

}  // namespace

std::string status_record(const PipelineStatus& status, Value::List log_folders) {
  Value::Map record{{"version", status_file_version}, {"log_folders", std::move(log_folders)}};
  record["pipeline"] = status.to_map();
  return Value(std::move(record)).to_json();
}

Publisher::Publisher(std::function<PipelineStatus()> status)
    : status_(std::move(status)),
      thread_([this](const std::stop_token& stop) { publish_until(stop); }) {}

Publisher::~Publisher() {
  thread_ = {};
  logs_.clear();
  if (!file_.empty()) StatusFolder::of_process().release(file_);
}

void Publisher::publish_until(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "bifrost-status");
  // A limit on the size of files is then an error here, and not the end of the process.
  sigset_t too_large{};
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, nullptr);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  bool has_warned = false;
  for (std::chrono::nanoseconds delay = first_delay;
       !pause.wait_for(lock, stop, delay, [&] { return stop.stop_requested(); });) {
    const auto before = thread_cpu_time();
    try {
      publish(status_());
    } catch (const std::exception& error) {
      if (!std::exchange(has_warned, true))
        warn("the monitors may not see this pipeline, which runs on: {}", error.what());
    }
    // The first makes all the files, which says nothing of the others.
    delay = delay == first_delay ? shortest_interval
                                 : std::clamp(rest_per_work * (thread_cpu_time() - before),
                                              shortest_interval, longest_interval);
  }
}

void Publisher::update(const std::string& owner, const std::string& name,
                       const Value::Map& values) {
  Log& entry = logs_[{owner, name}];
  if (entry.values == values) return;
  if (!entry.file) entry.file = std::make_unique<ProcLog>(name);
  entry.is_due = true;
  entry.values = values;
}

std::string Publisher::ring_log_name(const std::string& ring) const {
  return as_log_name(folder_ + "." + ring);
}

void Publisher::log_layout(const PipelineStatus& status, const BlockStatus& block,
                           const std::string& folder) {
  Value::Map bind =
      numbered("core", block.cores.empty() ? Value::List{-1}
                                           : Value::List(block.cores.begin(), block.cores.end()));
  if (block.gpu) bind.merge(numbered("gpu", {*block.gpu}));
  update(block.name, folder + "bind", bind);
  Value::List inputs;
  for (const InputStatus& input : block.inputs) inputs.emplace_back(ring_log_name(input.ring));
  update(block.name, folder + "in", numbered("ring", inputs));
  Value::List outputs;
  for (const OutputStatus& output : block.outputs) {
    outputs.emplace_back(ring_log_name(output.ring));
    const auto ring = std::ranges::find(status.rings, output.ring, &RingStatus::name);
    update(block.name, "rings/" + outputs.back().as_text(),
           ring_log_of(ring == status.rings.end() ? RingStatus{.space = output.space} : *ring));
  }
  update(block.name, folder + "out", numbered("ring", outputs));
}

void Publisher::log_changes(const BlockStatus& block, const std::string& folder) {
  update(block.name, folder + "perf", perf_of(block));
  if (!block.counters.empty()) update(block.name, folder + "counters", block.counters);
  for (std::size_t i = 0; i < block.inputs.size(); ++i) {
    const std::shared_ptr<const Header>& header = block.inputs[i].header;
    const std::string name = fmt::format("{}sequence{}", folder, i);
    if (!header || logs_[{block.name, name}].header == header) continue;
    update(block.name, name, header->to_map());
    logs_[{block.name, name}].header = header;
  }
  for (const auto& [name, values] : block.logs)
    update(block.name, name.find('/') == std::string::npos ? folder + name : name, values.as_map());
}

void Publisher::publish(const PipelineStatus& status) {
  if (!reservation_) {
    reservation_.emplace(as_log_name(status.name) + "/reserved");
    folder_ = reservation_->name().substr(0, reservation_->name().rfind('/'));
    file_ = StatusFolder::of_process().claim("pipeline.json");
  }
  for (const BlockStatus& block : status.blocks) {
    const std::string folder = fmt::format("{}/{}/", folder_, as_log_name(block.name));
    log_layout(status, block, folder);
    log_changes(block, folder);
  }
  // The status goes first and lists them, so that no monitor shows these blocks from their logs.
  std::set<std::string> folders;
  for (const auto& [key, entry] : logs_) {
    if (entry.file) folders.insert(entry.file->name().substr(0, entry.file->name().find('/')));
  }
  StatusFolder::of_process().write(
      file_, status_record(status, Value::List(folders.begin(), folders.end())));
  for (auto& [key, entry] : logs_) {
    if (entry.is_due) entry.file->update(*entry.values);
    entry.is_due = false;
  }
}

}  // namespace bifrost::detail
