#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/threads.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/core/host/wakeup.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <mutex>
#include <thread>

namespace bifrost {
namespace detail {

struct PoolJob {
  std::int64_t ntask;
  FunctionRef<void(std::int64_t)> task;
  std::atomic<std::int64_t> next{0};
  std::atomic<int> nhelper{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work() {
    try {
      for (std::int64_t index = next++; index < ntask; index = next++) task(index);
    } catch (...) {
      next = ntask;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

}  // namespace detail

namespace {

using Job = detail::PoolJob;

constexpr int max_nthread = 4096;

// A new thread inherits its creator's cores, which may be one block's single core.
void confine(std::thread& thread, const std::vector<int>& cores) {
  std::vector<cpu_set_t> sets(16);
  const std::size_t nbyte = sets.size() * sizeof(cpu_set_t);
  for (const int core : cores) CPU_SET_S(static_cast<std::size_t>(core), nbyte, sets.data());
  pthread_setaffinity_np(thread.native_handle(), nbyte, sets.data());
}

}  // namespace

struct WorkerPool::State {
  detail::Wakeup work_offered;
  detail::Wakeup helper_left;
  std::mutex mutex;
  std::vector<Job*> offered;
  std::atomic<std::size_t> noffered{0};
  std::atomic<bool> closing{false};
  std::vector<std::thread> helpers;

  ~State() {
    closing = true;
    work_offered.notify();
    for (std::thread& helper : helpers) helper.join();
  }

  void withdraw(Job* job) {
    const std::lock_guard lock(mutex);
    std::erase(offered, job);
    noffered = offered.size();
  }

  Job* join_oldest() {
    const std::lock_guard lock(mutex);
    if (offered.empty()) return nullptr;
    ++offered.front()->nhelper;
    return offered.front();
  }

  void help() {
    pthread_setname_np(pthread_self(), "bifrost-worker");
    while (!closing) {
      work_offered.wait([&] { return noffered > 0 || closing; });
      if (Job* job = join_oldest()) {
        job->work();
        withdraw(job);
        --job->nhelper;
        helper_left.notify();
      }
    }
  }
};

WorkerPool::WorkerPool(int nthread, const std::vector<int>& cores)
    : state_(std::make_unique<State>()) {
  if (nthread < 0 || nthread > max_nthread) {
    detail::fail("the number of threads is {}, but must be from 0 to {}", nthread, max_nthread);
  }
  const std::vector<int>& allowed = cores.empty() ? available_cores() : cores;
  if (nthread == 0) nthread = static_cast<int>(allowed.size());
  state_->offered.reserve(64);
  for (int i = 1; i < nthread; ++i) {
    confine(
        detail::start_thread(state_->helpers, [this_state = state_.get()] { this_state->help(); }),
        allowed);
  }
}

WorkerPool::~WorkerPool() = default;

namespace {
thread_local std::unique_ptr<WorkerPool> thread_pool;
}

WorkerPool& WorkerPool::shared() {
  if (thread_pool) return *thread_pool;
  // Never destroyed: at exit another thread may be using it, and a forked child has no helpers.
  static auto* const pool = new WorkerPool;
  return *pool;
}

void WorkerPool::use_for_this_thread(const std::vector<int>& cores) {
  if (cores.empty()) return thread_pool.reset();
  thread_pool = std::make_unique<WorkerPool>(static_cast<int>(cores.size()),
                                             std::vector(cores.begin() + 1, cores.end()));
}

int WorkerPool::nthread() const { return static_cast<int>(state_->helpers.size()) + 1; }

void WorkerPool::run(std::int64_t ntask, FunctionRef<void(std::int64_t)> task) {
  if (ntask <= 1 || state_->helpers.empty()) {
    for (std::int64_t index = 0; index < ntask; ++index) task(index);
    return;
  }
  Job job{ntask, task};
  {
    const std::lock_guard lock(state_->mutex);
    state_->offered.push_back(&job);
    state_->noffered = state_->offered.size();
  }
  state_->work_offered.notify();
  job.work();
  state_->withdraw(&job);
  state_->helper_left.wait([&] { return job.nhelper == 0; });
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace bifrost
