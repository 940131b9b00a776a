#include <unistd.h>

#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/tools/command/job.hpp>
#include <condition_variable>
#include <fstream>
#include <thread>

namespace bifrost::command {
namespace {

void show_progress(const std::stop_token& done, const std::function<std::string()>& progress) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  bool shown = false;
  while (!pause.wait_for(lock, done, std::chrono::milliseconds(500),
                         [&] { return done.stop_requested(); })) {
    // The cursor goes back to the start, so that a warning can overwrite the line.
    fmt::print(stderr, "{}\033[K\r", progress());
    shown = true;
  }
  if (shown) fmt::print(stderr, "\033[K");
}

PipelineOptions with_arguments(PipelineOptions options, const RunArguments& arguments) {
  if (arguments.nthread > 0) options.nthread = arguments.nthread;
  if (arguments.memory_limit > 0) options.memory_limit = arguments.memory_limit;
  return options;
}

}  // namespace

Job::Job(const RunArguments& arguments, PipelineOptions options,
         std::optional<ServerOptions> server)
    : arguments_(arguments),
      server_(std::move(server)),
      pipeline_(with_arguments(std::move(options), arguments)),
      scope_(pipeline_, {.gpu = arguments.gpu, .fuse = !arguments.no_fuse}) {
  if (arguments.serve) (server_ ? *server_ : server_.emplace()).listen = *arguments.serve;
  if (arguments.gpu && arguments.device == "cpu")
    throw UsageError("--gpu makes no sense with --device cpu");
  const std::string device = arguments.gpu ? "cuda" : arguments.device;
  if (!device.empty()) setenv("BIFROST_DEVICE", device.c_str(), 1);
  if (detail::cuda::is_required()) detail::cuda::check_gpu(arguments.gpu.value_or(0));
}

bool Job::claim_gpu() {
  namespace cuda = detail::cuda;
  if (!(cuda::runtime().is_broken ? cuda::available_or_notice() : cuda::available())) return false;
  // A GPU that is full, or that another process has to itself, shows only when it is opened.
  const int gpu = arguments_.gpu.value_or(0);
  try {
    cuda::runtime().driver->enter(gpu);
  } catch (const Error& error) {
    if (cuda::is_required()) throw;
    log(Severity::notice, fmt::format("the CPU does the GPU's work, because {}", error.what()));
    return false;
  }
  gpu_ = gpu;
  return true;
}

BlockChainer Job::read(Input& input, bool on_gpu) {
  BlockChainer chain(pipeline_);
  const Header stored = input.recording->header();
  chain.blocks.read_recording(std::move(input.recording));
  if (on_gpu)
    chain.blocks.copy(Space::cuda,
                      {.gulp_nframe = gulp_for(nbyte_of(stored.dtype, stored.shape(1)), true)});
  return chain;
}

void Job::write(BlockChainer chain, const WriteOptions& options, Index frame_nbyte) {
  const Block& writer = chain.blocks.write_file(options, {.gulp_nframe = gulp_for(frame_nbyte)});
  outputs_.push_back({options.filename, writer.name()});
}

std::string Job::progress() const {
  const std::vector<BlockStatus> blocks = pipeline_.status().blocks;
  const BlockStatus source = blocks.empty() ? BlockStatus() : blocks.front();
  if (source.frames_in == 0 || source.frames_expected == 0) return "";
  const double share =
      static_cast<double>(source.frames_in) / static_cast<double>(source.frames_expected);
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
  return fmt::format("{:5.1f}%, about {:.0f} s to go", 100 * share,
                     spent.count() * (1 - share) / share);
}

void Job::run(const std::function<std::string()>& progress) {
  std::optional<Server> server;
  if (server_)
    fmt::print(stderr, "bifrost: serving {}\n", server.emplace(pipeline_, *server_).link());
  std::jthread display;
  if (isatty(STDERR_FILENO) != 0 && pipeline_.status().rank.number == 0)
    display = std::jthread(show_progress, std::cref(progress));
  pipeline_.run();
}

void Job::run() { print_summary(run_timed()); }

double Job::run_timed(const std::function<std::string()>& own_progress) {
  start_ = std::chrono::steady_clock::now();
  pipeline_.shutdown_on_signals();
  run([&] { return own_progress ? own_progress() : progress(); });
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Job::print_summary(double seconds, Value::Map results) const {
  const PipelineStatus status = pipeline_.status();
  Value::List outputs;
  for (const Output& output : outputs_) {
    const BlockStatus& writer =
        *std::ranges::find(status.blocks, output.writer, &BlockStatus::name);
    if (writer.nsequence == 0) detail::fail("stopped before {} was begun", output.file);
    outputs.emplace_back(Value::Map{{"file", output.file}, {"nframe", writer.frames_in}});
    if (!arguments_.json)
      fmt::print("Wrote {} in {:.2f} s{}\n", detail::printable(output.file), seconds,
                 gpu_ ? fmt::format(" on GPU {}", *gpu_) : "");
  }
  if (!arguments_.json) return;
  Value::List blocks;
  for (const BlockStatus& block : status.blocks) {
    blocks.emplace_back(
        Value::Map{{"name", block.name},
                   {"thread", block.thread},
                   {"merged_into", block.merged_into.empty() ? Value() : block.merged_into},
                   {"acquire_s", block.acquire_seconds},
                   {"reserve_s", block.reserve_seconds},
                   {"process_s", block.process_seconds}});
  }
  results.insert({{"outputs", outputs},
                  {"blocks", blocks},
                  {"seconds", seconds},
                  {"stopped", status.stopped},
                  {"gpu", gpu_ ? Value(*gpu_) : Value()},
                  {"peak_memory_bytes", peak_memory_nbyte()}});
  fmt::print("{}\n", Value(results).to_json(2));
}

// The usual count, from getrusage, includes what the parent process had before it started us.
Index peak_memory_nbyte() {
  return std::atoll(detail::proc_value("/proc/self/status", "VmHWM").c_str()) * 1024;
}

Index gulp_for(Index frame_nbyte, bool on_gpu) {
  return std::max<Index>(1, (Index{on_gpu ? 8 : 1} << 20) / std::max<Index>(1, frame_nbyte));
}

std::string extension_of(const std::string& file) {
  try {
    detail::format_for_extension(file);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return detail::lower_case(std::filesystem::path(file).extension().string());
}

}  // namespace bifrost::command
