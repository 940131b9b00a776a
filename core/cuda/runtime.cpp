#include <algorithm>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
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

std::shared_ptr<FftPlan> shared_fft_plan(const FftPlan::Problem& problem) {
  return {plan_fft(problem, driver().version()).release(), [gpu = current_gpu()](FftPlan* plan) {
            ignoring_errors([&] {
              runtime().driver->synchronize_all();
              runtime().driver->enter(gpu);
            });
            delete plan;
          }};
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
