#pragma once

#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/error.hpp>
#include <bifrost/core/host/function_ref.hpp>
#include <bifrost/core/host/gemm.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// NVIDIA's libraries, without their headers. `toolkit/` implements these; a build that has no
// toolkit gets `no_toolkit.cpp` instead. Every failure is thrown as an `Error`.

namespace bifrost::detail::cuda {

using Handle = void*;
using Size = std::int64_t;

/// A library is not installed, as opposed to broken.
class Absent : public Error {
 public:
  using Error::Error;
};

enum class Memory : std::uint8_t { device, pinned, managed };

/// One row of bytes after another, `stride` apart.
struct Rows {
  std::byte* data = nullptr;
  Size stride = 0;
};

struct Grid {
  Size nblock = 1;
  int nthread = 1;
};

/// Calls act on the GPU that the thread last entered.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Such as 12040 for CUDA 12.4.
  virtual int version() const = 0;
  virtual std::vector<GpuInfo> list_gpus() const = 0;
  virtual void enter(int gpu) = 0;
  /// Enters a GPU only for the length of `action`.
  virtual void visit(int gpu, FunctionRef<void()> action) = 0;
  /// Has threads that wait for that GPU sleep rather than spin.
  virtual void sleep_in_waits(int gpu) = 0;
  /// Waits for all work on every GPU that has been entered.
  virtual void synchronize_all() = 0;

  /// Null if there is not enough.
  virtual void* allocate(Memory kind, Size nbyte) = 0;
  virtual void release(Memory kind, void* start) = 0;
  virtual Size free_nbyte() = 0;
  virtual int gpu_of(const void* device_memory) = 0;
  /// Nothing for memory that the driver does not know.
  virtual std::optional<Memory> kind_of(const void* memory) = 0;
  virtual void pin(void* start, Size nbyte) = 0;
  virtual void unpin(void* start) = 0;
  /// What the size of memory that is mapped twice must be a multiple of; 0 if it cannot be.
  virtual Size mirror_granularity(int gpu) = 0;
  /// Null if there is not enough.
  virtual void* map_twice(int gpu, Size nbyte) = 0;
  virtual void unmap_twice(void* start, Size nbyte) = 0;

  virtual Handle create_stream() = 0;
  virtual void destroy_stream(Handle stream) = 0;
  virtual void synchronize_stream(Handle stream) = 0;
  virtual Handle create_event() = 0;
  virtual void record(Handle event, Handle stream) = 0;
  virtual void wait_for(Handle event, Handle stream) = 0;
  virtual void synchronize_event(Handle event) = 0;

  virtual void copy(const void* from, void* to, Size nbyte, Handle stream) = 0;
  virtual void copy_rows(Rows from, Rows to, Size nrow, Size nbyte, Handle stream) = 0;
  virtual void zero(void* start, Size nbyte, Handle stream) = 0;

  virtual Handle load_module(const std::string& image) = 0;
  virtual void unload_module(Handle module) = 0;
  virtual void launch(Handle module, const char* kernel, Grid grid, const void* argument,
                      Handle stream) = 0;
};

/// NVRTC.
class Compiler {
 public:
  struct Result {
    /// Empty if the source is wrong.
    std::string image;
    std::string log;
  };

  virtual ~Compiler() = default;
  virtual std::string version() const = 0;
  /// Changes whenever the same source might compile differently.
  virtual std::string identity() const = 0;
  virtual Result compile(const std::string& source, int architecture) const = 0;
};

/// A cuFFT plan: out-of-place transforms of dense arrays that follow one another.
class FftPlan {
 public:
  struct Problem {
    /// For real transforms, those of the real side.
    std::vector<long long> lengths;
    Size count = 1;
    bool double_precision = false;
    bool real_input = false;
    bool real_output = false;
    bool inverse = false;

    bool operator==(const Problem&) const = default;
  };

  virtual ~FftPlan() = default;
  virtual Size work_nbyte() const = 0;
  /// A transform to real output destroys its input.
  virtual void execute(void* in, void* out, void* work, Handle stream) = 0;
};

/// A cuBLAS handle.
class Blas {
 public:
  virtual ~Blas() = default;
  virtual std::string version() const = 0;
  virtual void multiply(const Gemm& gemm, Handle stream) = 0;
};

std::unique_ptr<Driver> load_driver();
/// One whose code that driver can load, and if possible one that knows that architecture.
std::unique_ptr<Compiler> load_compiler(int driver_version, int oldest_architecture);
std::unique_ptr<FftPlan> plan_fft(const FftPlan::Problem& problem, int driver_version);
std::string cufft_version(int driver_version);
std::unique_ptr<Blas> open_blas(int driver_version);

/// Names a stretch of this thread's time for NVIDIA's profilers, through NVTX.
class ProfilerRange {
 public:
  /// Null for none.
  explicit ProfilerRange(const char* name) : open_(name != nullptr) {
    if (open_) push(name);
  }
  ~ProfilerRange() {
    if (open_) pop();
  }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;

 private:
  static void push(const char* name);
  static void pop();

  bool open_;
};

}  // namespace bifrost::detail::cuda
