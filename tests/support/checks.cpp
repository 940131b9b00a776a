#include <hwy/targets.h>
#include <rapidcheck.h>

#include <bifrost/core/jit/host_compiler.hpp>
#include <bifrost/core/ops/matmul/blas_library.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <fstream>
#include <thread>

namespace bifrost::test {

void for_random_cases(const std::function<std::string(Random&)>& property) {
  const auto result = rc::detail::checkTestable([&] {
    Random random(
        *rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>())).as("seed"));
    if (const std::string complaint = property(random); !complaint.empty()) RC_FAIL(complaint);
  });
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  ADD_FAILURE() << report.str();
}

void for_each_instruction_set(const std::function<void()>& body) {
  if (gpu_count() > 0) return body();
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_NEON, HWY_SCALAR}) {
    if (target != HWY_SCALAR && (supported & target) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

bool is_emulated() { return gpu_count() > 0 && gpu_info(0).name == "Emulator"; }

bool has_host_compiler() { return error_of(detail::host_compiler).starts_with("(nothing"); }

bool has_blas() {
  static const bool is_there =
      error_of([] { detail::blas::library(); }).find("left out") == std::string::npos;
  return is_there;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

CapturedLog::CapturedLog()
    : previous_(set_log_handler([this](Severity, std::string_view message) {
        const std::lock_guard lock(mutex_);
        text_.append(message).append("\n");
      })) {}

std::string CapturedLog::text() const {
  const std::lock_guard lock(mutex_);
  return text_;
}

Setting::Setting(std::string name, const std::string& value) : name_(std::move(name)) {
  if (const char* before = std::getenv(name_.c_str())) before_ = before;
  setenv(name_.c_str(), value.c_str(), 1);
}

Setting::~Setting() {
  before_ ? setenv(name_.c_str(), before_->c_str(), 1) : unsetenv(name_.c_str());
}

std::vector<std::string> TemporaryFolder::names() const {
  std::vector<std::string> result;
  for (const auto& entry : std::filesystem::directory_iterator(path()))
    result.push_back(entry.path().filename());
  std::ranges::sort(result);
  return result;
}

void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

}  // namespace bifrost::test
