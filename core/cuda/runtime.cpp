#include <algorithm>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <list>
#include <map>
#include <mutex>

namespace bifrost {
namespace detail::cuda {
namespace {

const std::string& wanted_device() {
  static const std::string device = [] {
    const std::string setting = environment("BIFROST_DEVICE");
    const std::string name = lower_case(trim(setting));
    if (!name.empty() && name != "auto" && name != "cpu" && name != "cuda") {
      fail("BIFROST_DEVICE is '{}', but must be auto, cpu or cuda", setting);
    }
    return name;
  }();
  return device;
}

Runtime find_runtime() {
  Runtime found;
  if (wanted_device() == "cpu") {
    found.absence = "BIFROST_DEVICE is cpu";
    return found;
  }
  try {
    found.driver = load_driver();
    std::vector<GpuInfo> gpus = found.driver->list_gpus();
    found.compiler = load_compiler(found.driver->version(),
                                   std::ranges::min(gpus, {}, &GpuInfo::architecture).architecture);
    found.gpus = std::move(gpus);
  } catch (const Error& error) {
    found.absence = error.what();
    found.is_broken = found.driver || dynamic_cast<const Absent*>(&error) == nullptr;
  }
  return found;
}

}  // namespace

const Runtime& runtime() {
  // Never destroyed, because arrays in static storage may be freed later still.
  static const auto* const found = new Runtime(find_runtime());
  return *found;
}

bool is_required() { return wanted_device() == "cuda"; }

bool available() {
  if (!runtime().gpus.empty()) return true;
  if (is_required()) fail("a GPU is required, but {}", runtime().absence);
  return false;
}

bool available_or_notice() {
  if (available()) return true;
  static std::once_flag noticed;
  std::call_once(noticed, [] {
    if (wanted_device() == "cpu") return;
    log(Severity::notice, "the CPU does the GPU's work, because " + runtime().absence);
  });
  return false;
}

void check_gpu(int gpu) {
  const int count = gpu_count();
  if (gpu >= 0 && gpu < count) return;
  if (count == 0) fail("there is no GPU {}: {}", gpu, runtime().absence);
  fail("there is no GPU {}: this host has {}, numbered from 0", gpu, count);
}

Driver& driver() {
  check_gpu(current_gpu());
  runtime().driver->enter(current_gpu());
  return *runtime().driver;
}

void release_when_idle(int gpu, FunctionRef<void(Driver&)> release) noexcept {
  Driver& owner = *runtime().driver;
  ignoring_errors([&] { owner.synchronize_all(); });
  ignoring_errors([&] { owner.visit(gpu, [&] { release(owner); }); });
}

FftPlan& fft_plan(const FftPlan::Problem& problem) {
  struct Kept {
    int gpu;
    FftPlan::Problem problem;
    std::unique_ptr<FftPlan> plan;

    Kept(int owner, FftPlan::Problem solved, std::unique_ptr<FftPlan> made)
        : gpu(owner), problem(std::move(solved)), plan(std::move(made)) {}
    ~Kept() {
      release_when_idle(gpu, [this](Driver&) { plan.reset(); });
    }
  };
  constexpr std::size_t most_plans = 64;
  thread_local std::list<Kept> latest;
  const auto found = std::ranges::find_if(latest, [&](const Kept& kept) {
    return kept.gpu == current_gpu() && kept.problem == problem;
  });
  if (found != latest.end()) {
    latest.splice(latest.begin(), latest, found);
  } else {
    if (latest.size() == most_plans) latest.pop_back();
    latest.emplace_front(current_gpu(), problem, plan_fft(problem, driver().version()));
  }
  return *latest.front().plan;
}

Blas& blas() {
  thread_local std::map<int, std::shared_ptr<Blas>> by_gpu;
  std::shared_ptr<Blas>& handle = by_gpu[current_gpu()];
  const int version = driver().version();
  if (handle) return *handle;
  handle = {open_blas(version).release(), [gpu = current_gpu()](const Blas* opened) {
              release_when_idle(gpu, [&](Driver&) { delete opened; });
            }};
  return *handle;
}

}  // namespace detail::cuda

int gpu_count() {
  return detail::cuda::available() ? static_cast<int>(detail::cuda::runtime().gpus.size()) : 0;
}

GpuInfo gpu_info(int gpu) {
  detail::cuda::check_gpu(gpu);
  return detail::cuda::runtime().gpus[gpu];
}

}  // namespace bifrost
