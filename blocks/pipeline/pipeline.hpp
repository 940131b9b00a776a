#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <bifrost/blocks/pipeline/scope.hpp>
#include <bifrost/blocks/pipeline/status.hpp>
#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/host/error.hpp>
#include <csignal>
#include <future>

namespace bifrost {

namespace detail {
struct Graph;
}

/// One output of a block, as seen through any number of views.
class Stream {
 public:
  Stream(const Block& block, int output = 0) : block_(&block), output_(output) {}

  Stream through(View view) const {
    Stream result = *this;
    result.views_.push_back(std::move(view));
    return result;
  }

 private:
  friend class Pipeline;
  const Block* block_;
  int output_;
  std::vector<View> views_;
};

/// The first failure of a pipeline. Its message has the block, the cause, and where the block was
/// added.
class BlockError : public Error {
 public:
  BlockError(const std::string& block, std::exception_ptr original, std::source_location added_at);

  const std::string& block() const { return details_->block; }
  const std::string& cause() const { return details_->cause; }
  /// What the block threw.
  std::exception_ptr original() const { return details_->original; }

 private:
  struct Details {
    std::string block;
    std::string cause;
    std::exception_ptr original;
  };
  std::shared_ptr<const Details> details_;
};

struct PipelineOptions {
  std::string name = "pipeline";
  /// The threads that share the work of one operation or fused group. 0 means one per core.
  int nthread = 0;
  /// A cap in bytes on rings and running sums. 0 means the host's memory.
  Index memory_limit = 0;
  RingStorage ring_storage = RingStorage::automatic;
  /// Whether the monitors can see it.
  bool publish_status = true;
  RunMode mode = RunMode::run;
};

/// A graph of blocks. Build it from one thread, then run it once.
class Pipeline {
 public:
  explicit Pipeline(PipelineOptions options = {});
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  Block& add(std::unique_ptr<Block> block, const std::vector<Stream>& given_inputs = {},
             const Scope& scope = {});

  /// Applies to the blocks that are added while it lives.
  class [[nodiscard]] ScopeGuard {
   public:
    ScopeGuard(Pipeline& pipeline, const Scope& scope);
    ~ScopeGuard();
    ScopeGuard(const ScopeGuard&) = delete;
    ScopeGuard& operator=(const ScopeGuard&) = delete;

   private:
    detail::Graph& graph_;
    Scope outer_;
  };
  ScopeGuard scope(const Scope& scope) { return {*this, scope}; }

  /// The ring behind a stream, for readers outside the pipeline. Fusion stops there. Its headers
  /// are JSON, and do not show the stream's views. Once the run has started, it throws if the
  /// stream is fused.
  Ring tap(const Stream& stream);

  /// Keeps its writers from replacing a file.
  void protect_input(const std::filesystem::path& file);

  /// Returns when every block has finished. Throws `BlockError` or `Cancelled`.
  void run();

  /// Until the run ends, the first of these signals calls `shutdown`, and the second `cancel`.
  void shutdown_on_signals(const std::vector<int>& signals = {SIGINT, SIGTERM, SIGHUP});

  // These are safe from any thread.
  /// Stops the sources. What they have given is processed, and files are finished.
  void shutdown();
  /// Wakes every wait, and abandons what is under way.
  void cancel();
  PipelineStatus status() const;
  /// What `run` is going to throw, as soon as a block has failed. Otherwise null.
  std::exception_ptr failure() const;
  /// For Graphviz. Once data flow, edges show their headers.
  std::string dot_graph() const { return status().to_dot(); }
  /// In the order in which they were added.
  std::vector<Block*> blocks() const;

  /// Returns at once. `reply` is called once, on any thread, and must not wait for the pipeline.
  void change(const ChangeRequest& request, ChangeReply reply);
  std::future<ChangeAnswer> change(const ChangeRequest& request);

 private:
  /// Adds what must come before such a block, and gives the inputs that it then has.
  std::vector<Stream> add_front(Block& block, const std::vector<Stream>& inputs, Scope scope);

  friend struct detail::Graph;
  friend class Server;
  std::unique_ptr<detail::Graph> graph_;
};

}  // namespace bifrost
