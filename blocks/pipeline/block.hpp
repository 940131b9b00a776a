#pragma once

#include <bifrost/blocks/pipeline/change.hpp>
#include <bifrost/blocks/pipeline/gulp.hpp>
#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/blocks/pipeline/recording.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/core/ops/plan/plan.hpp>
#include <chrono>
#include <filesystem>
#include <stop_token>

namespace bifrost {

class Ring;
class RingReader;

namespace detail {
class Changes;
struct Graph;
struct Node;
}  // namespace detail

enum class RunMode : std::uint8_t {
  run,
  /// The blocks see their first headers, and are then aborted. No data flow, and a live source
  /// gives no sequence.
  check,
  /// The same, but a live source waits for data that give it a header.
  check_listening,
};

/// What all blocks share. Derive from one of the kinds below. Any exception stops the pipeline.
class Block {
 public:
  virtual ~Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  /// What its default name starts with: the class name, unless overridden.
  virtual std::string type() const;
  /// By default that of the first input, and `system` for a source.
  virtual std::optional<Space> output_space() const { return std::nullopt; }
  /// Whether its gulps may be in `cuda` memory, for work that it queues on this thread's GPU. If
  /// not, those of a stream in `cuda` are copied to and from the host for it.
  virtual bool takes_device_memory() const { return false; }

  /// Whether it may miss data without harm. It is then overrun unless its scope says otherwise, and
  /// the monitors count it neither as a bottleneck nor as losing data.
  virtual bool is_best_effort() const { return false; }

  /// How many gulps of that size its input ring holds, unless its scope says. Nothing lets the
  /// pipeline choose.
  virtual std::optional<Index> usual_buffer_factor(Index /*gulp_nbyte*/) const {
    return std::nullopt;
  }

  /// Called once the block is in a pipeline, from which point the methods below work.
  virtual void on_added() {}
  /// Called on its thread when the run starts, before any sequence.
  virtual void on_run_start() {}
  /// Called when the pipeline fails or is cancelled before this block has finished.
  virtual void on_abort() noexcept {}

  /// Called when no block has data left, whether or not the pipeline failed. `run` waits for it.
  virtual void on_run_end() noexcept {}
  /// Its own totals, for the monitors. It is called from other threads while the block works.
  virtual Value::Map counters() const { return {}; }

  const std::string& name() const;

 protected:
  /// From the constructor: lets `Pipeline::change` set a member, which it does between gulps.
  template <class T>
  void declare_live(std::string name, T& variable) {
    const auto read = [&variable](const Value& value) -> std::function<void()> {
      return [&variable, other = std::make_shared<T>(ParameterType<T>::read(value))] {
        std::swap(variable, *other);
      };
    };
    live_.push_back(
        {std::move(name), [&variable] { return ParameterType<T>::show(variable); }, read});
  }
  /// Called when live parameters have new values, which hold from that frame. If it throws, the old
  /// values are put back, the change is refused, and the pipeline goes on.
  virtual void on_change(Index /*frame*/) {}

  /// Shows values in the status, and as a process log in the block's folder. A name with a slash
  /// lies in the process's folder instead. It touches no file, and is safe from any thread.
  void publish_log(const std::string& name, Value::Map values) const;

  /// A block that is only checked should leave nothing behind.
  RunMode mode() const;
  /// Another block of the pipeline, by its name within any scope that holds this one. Throws if
  /// there is none.
  Block& find_block(const std::string& name) const;

  /// Whether the writer of its input is to wait for it.
  bool is_guaranteed() const;
  /// Where the ring behind an input lies.
  Space input_space(int input = 0) const;

  /// Requested when the pipeline is to drain, is cancelled, or fails. A source that waits for
  /// anything must watch it.
  std::stop_token stop_token() const;
  /// Requested only when it is cancelled or fails, for a wait that goes on while it drains.
  std::stop_token cancel_token() const;
  /// Returns false, and early, if a stop is requested. In a source it counts as `Waiting`.
  bool sleep_for(std::chrono::nanoseconds duration) const;

  /// The threads with which a `MultiBlock` may share its work, once the pipeline runs.
  WorkerPool& workers() const;
  /// Counts memory against the pipeline's limit while the result lives. Throws if it does not fit.
  std::shared_ptr<void> claim_memory(Index nbyte, std::string_view purpose) const;

  /// Keeps the pipeline's writers from replacing a file.
  void protect_input(const std::filesystem::path& file) const;
  /// Before it writes a file. Throws if that is a protected input, or another block's output.
  void claim_output(const std::filesystem::path& file) const;

 private:
  friend class SourceBlock;
  friend class RecordingSource;
  friend class OperationBlock;
  friend class MultiBlock;
  friend class Pipeline;
  friend class detail::Changes;
  friend struct detail::Graph;
  Block() = default;
  const detail::Node& node() const;

  const detail::Node* node_ = nullptr;
  std::vector<detail::LiveParameter> live_;
};

/// Makes sequences, a gulp at a time.
class SourceBlock : public Block {
 public:
  /// The header of the next sequence, or nothing when there are no more.
  virtual std::optional<Header> next_sequence() = 0;
  /// Returns how many frames it filled. 0 ends the sequence.
  virtual Index on_data(WriteGulp& out) = 0;
  virtual void on_sequence_end() {}

  /// How many frames each gulp has beyond the header's `gulp_nframe`. Those that a call does not
  /// count as filled are given to the next as they were left. It is asked after `next_sequence`.
  virtual Index lookahead_nframe() const { return 0; }
  /// While this is true, a pipeline that is draining goes on calling.
  virtual bool holds_data() const { return false; }

  struct Loan {
    /// From `attach_ring`, with the sequence open.
    RingReader* reader;
    Index first_frame;
  };
  /// For frames that lie in a shared ring. If that has room for what the next blocks need, they
  /// read them there, and `on_data` is not called. It is asked after `next_sequence`.
  virtual std::optional<Loan> loan() { return std::nullopt; }
};

/// Gives recordings. It fuses with the operations after it, which then read it tile by tile.
class RecordingSource : public Block {
 public:
  /// Null when there are no more.
  virtual std::unique_ptr<Recording> next_recording() = 0;

  bool takes_device_memory() const final { return true; }
};

/// Applies operations that keep no state. It runs on worker threads, and fuses with its neighbours.
class OperationBlock : public Block {
 public:
  /// Extends the plan, whose header is that of the input. Called once for each sequence.
  virtual void on_sequence(Plan& plan) = 0;

  bool takes_device_memory() const final { return true; }
};

/// Reads any number of streams in step, and writes any number.
class MultiBlock : public Block {
 public:
  explicit MultiBlock(int noutput) : noutput_(noutput) {}
  int noutput() const { return noutput_; }

  /// Turns the headers of the inputs into those of the outputs.
  virtual std::vector<Header> on_sequences(const std::vector<Header>& inputs) = 0;
  virtual void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) = 0;
  /// Called in place of `on_gulps` when the writer overran all of a gulp, which then holds zeros.
  /// By default the outputs are zeroed and flagged.
  virtual void on_lost_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs);
  virtual void on_sequence_end() {}
  /// Called after the last sequence, unless the pipeline fails.
  virtual void on_input_end() {}

  // These are asked after `on_sequences`.
  /// How many frames of the next gulp each call also sees.
  virtual Index overlap_nframe() const { return 0; }
  /// Whether calls go on to the last frame of a sequence, with less and less overlap.
  virtual bool takes_short_overlap() const { return false; }
  /// The gulp of an input, given the one that the first was offered.
  virtual Index input_nframe(int /*input*/, Index gulp_nframe) const { return gulp_nframe; }
  /// The room that an output needs for that many frames of the first input, overlap not counted.
  virtual Index output_nframe(int /*output*/, Index nframe) const { return nframe; }
  /// Room beyond that, which is not passed on unless it is committed.
  virtual Index lookahead_nframe(int /*output*/) const { return 0; }

 private:
  int noutput_;
};

/// One stream in, one out, in order.
class TransformBlock : public MultiBlock {
 public:
  TransformBlock() : MultiBlock(1) {}

  virtual Header on_sequence(const Header& input) { return input; }
  virtual void on_data(const ReadGulp& in, WriteGulp& out) = 0;

  std::vector<Header> on_sequences(const std::vector<Header>& inputs) final;
  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) final {
    on_data(inputs[0], outputs[0]);
  }
};

/// One stream in, none out.
class SinkBlock : public MultiBlock {
 public:
  SinkBlock() : MultiBlock(0) {}

  virtual void on_sequence(const Header& /*input*/) {}
  virtual void on_data(const ReadGulp& in) = 0;
  /// Called in place of `on_data` when the writer overran all of a gulp, which then holds zeros.
  virtual void on_lost_data(const ReadGulp& /*in*/) {}
  /// Whether it is given the frames that there are, up to a gulp, rather than waiting for a whole
  /// one.
  virtual bool takes_partial_gulps() const { return false; }

  std::vector<Header> on_sequences(const std::vector<Header>& inputs) final;
  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> /*outputs*/) final {
    on_data(inputs[0]);
  }
  void on_lost_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> /*outputs*/) final {
    on_lost_data(inputs[0]);
  }
};

/// Takes the ring behind a stream rather than its gulps, for readers in other processes. If the
/// stream has views or is not in `system`, the pipeline puts a copy before it.
class RingSink : public SinkBlock {
 public:
  /// Called when it is added. The ring is shareable. `on_input_end` comes as soon as data flow.
  virtual void on_ring(const Ring& ring) = 0;

  void on_data(const ReadGulp& /*in*/) final {}
};

/// A source that also takes a stream in, through a sink that has a thread of its own.
class TwoPartBlock : public SourceBlock {
 public:
  /// Called once, before it is added.
  virtual std::unique_ptr<SinkBlock> make_intake() = 0;
};

}  // namespace bifrost
