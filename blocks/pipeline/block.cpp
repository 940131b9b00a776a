#include <cxxabi.h>

#include <bifrost/blocks/pipeline/internal.hpp>
#include <bifrost/blocks/pipeline/run/graph.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <condition_variable>
#include <typeinfo>

namespace bifrost {

std::string Block::type() const {
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(typeid(*this).name(), nullptr, nullptr, nullptr), std::free);
  std::string_view name = readable ? readable.get() : "block";
  name = name.substr(0, name.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

const detail::Node& Block::node() const {
  if (node_ == nullptr) detail::fail("the block is not in a pipeline yet: wait for on_added");
  return *node_;
}

const std::string& Block::name() const { return node().name; }

Space Block::input_space(int input) const {
  if (input < 0 || input >= std::ssize(node().inputs)) detail::fail("there is no input {}", input);
  return node().inputs[input].ring().options().space;
}

std::stop_token Block::stop_token() const { return node().graph->stop.get_token(); }

std::stop_token Block::cancel_token() const { return node().graph->cancellation.get_token(); }

bool Block::is_guaranteed() const { return node().guaranteed(); }

void Block::publish_log(const std::string& name, Value::Map values) const {
  if (name.empty() || name.starts_with('/') || name.ends_with('/'))
    detail::fail("'{}' is no name for a log", name);
  const std::lock_guard lock(node().graph->mutex);
  node().logs[name] = std::move(values);
}

RunMode Block::mode() const { return node().graph->options.mode; }

Block& Block::find_block(const std::string& name) const {
  const std::lock_guard lock(node().graph->mutex);
  return *node().graph->find(name, node().name).block;
}

bool Block::sleep_for(std::chrono::nanoseconds duration) const {
  std::optional<Waiting> waiting;
  if (node().inputs.empty()) waiting.emplace(WaitFor::input);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop_token(), duration, [] { return false; });
  return !stop_token().stop_requested();
}

WorkerPool& Block::workers() const {
  const detail::Node& own = node();
  if (own.shared_pool == nullptr) detail::fail("only a running MultiBlock has workers");
  if (own.scope.core.numbers.empty()) return *own.shared_pool;
  if (!own.own_pool) own.own_pool.emplace(0, own.scope.core.numbers);
  return *own.own_pool;
}

std::shared_ptr<void> Block::claim_memory(Index nbyte, std::string_view purpose) const {
  return node().graph->budget.claim(nbyte, purpose);
}

void Block::protect_input(const std::filesystem::path& file) const {
  const std::lock_guard lock(node().graph->mutex);
  node().graph->input_files.add(file);
}

void Block::claim_output(const std::filesystem::path& file) const {
  namespace fs = std::filesystem;
  // So that a recorder that runs for months does not remember every file.
  constexpr std::size_t most_remembered = 1 << 10;
  std::error_code absent;
  const fs::path real = detail::real_path(file);
  const bool is_device = fs::is_character_file(file, absent);
  detail::Graph& graph = *node().graph;
  const std::lock_guard lock(graph.mutex);
  if (graph.input_files.contains(file))
    detail::fail("{}: it is an input, and will not be replaced", file.string());
  if (is_device || real.empty()) return;
  if (graph.output_files.size() == most_remembered) graph.output_files.clear();
  if (const std::string& writer = graph.output_files.emplace(real, name()).first->second;
      writer != name())
    detail::fail("{}: {} writes it too", file.string(), writer);
  if (graph.partner) graph.partner->note_output(real);
}

bool detail::takes_input(const Block& block) {
  return dynamic_cast<const MultiBlock*>(&block) != nullptr ||
         dynamic_cast<const OperationBlock*>(&block) != nullptr ||
         dynamic_cast<const TwoPartBlock*>(&block) != nullptr;
}

void MultiBlock::on_lost_gulps(std::span<const ReadGulp> /*inputs*/, std::span<WriteGulp> outputs) {
  for (WriteGulp& out : outputs) {
    out.ignore_input_gaps();
    out.flag_frames(0, out.nframe());
  }
}

std::vector<Header> TransformBlock::on_sequences(const std::vector<Header>& inputs) {
  return {on_sequence(inputs[0])};
}

std::vector<Header> SinkBlock::on_sequences(const std::vector<Header>& inputs) {
  on_sequence(inputs[0]);
  return {};
}

}  // namespace bifrost
