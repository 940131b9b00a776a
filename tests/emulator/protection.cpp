#include <sys/mman.h>

#include <array>
#include <bifrost/tests/emulator/protection.hpp>
#include <csignal>
#include <map>

namespace emulated {
namespace {

// By GPU; -1 where the processor has none. The machine's mutex guards them.
std::map<int, int>& keys() {
  static auto* const instance = new std::map<int, int>;
  return *instance;
}

// The compiler's own jumps are used because the sanitizers intercept the C library's.
std::array<void*, 5> escape;
CUresult escaped_with = CUDA_SUCCESS;
__attribute__((tls_model("initial-exec"))) thread_local bool is_working = false;
std::array<struct sigaction, NSIG> previous_actions;

void on_fault(int number) {
  // A misaligned access is compiled to an illegal instruction.
  if (is_working)
    abandon(number == SIGSEGV  ? CUDA_ERROR_ILLEGAL_ADDRESS
            : number == SIGFPE ? CUDA_ERROR_LAUNCH_FAILED
                               : CUDA_ERROR_MISALIGNED_ADDRESS);
  sigaction(number, &previous_actions[number], nullptr);
}

bool catch_faults() {
  struct sigaction action{};
  action.sa_handler = on_fault;
  action.sa_flags = SA_NODEFER;
  for (const int number : {SIGSEGV, SIGILL, SIGTRAP, SIGFPE})
    sigaction(number, &action, &previous_actions[number]);
  return true;
}

void open_keys(bool open, int gpu) {
  for (const auto& [owner, key] : keys()) {
    if (key >= 0)
      pkey_set(key, open && (gpu == every_gpu || gpu == owner) ? 0 : PKEY_DISABLE_ACCESS);
  }
}

__attribute__((noinline)) CUresult attempt(const std::function<void()>& work) {
  if (__builtin_setjmp(escape.data()) != 0) return escaped_with;
  work();
  return CUDA_SUCCESS;
}

}  // namespace

void give_to_gpu(void* start, std::size_t nbyte, int gpu) {
  if (!keys().contains(gpu)) keys()[gpu] = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  pkey_mprotect(start, nbyte, PROT_READ | PROT_WRITE, keys()[gpu]);
}

CUresult run_protected(int gpu, const std::function<void()>& work) {
  [[maybe_unused]] static const bool catching = catch_faults();
  open_keys(true, gpu);
  is_working = true;
  const CUresult result = attempt(work);
  is_working = false;
  open_keys(false, gpu);
  return result;
}

void abandon(CUresult error) {
  escaped_with = error;
  __builtin_longjmp(escape.data(), 1);
}

}  // namespace emulated
