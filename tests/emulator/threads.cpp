#include <algorithm>
#include <bifrost/tests/emulator/protection.hpp>
#include <bifrost/tests/emulator/threads.hpp>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <span>
#include <utility>
#include <vector>

namespace emulated {
namespace {

namespace context = boost::context;

constexpr unsigned warp = 32;

struct Thread {
  enum class State : std::uint8_t { ready, at_barrier, at_shuffle, done };

  State state = State::ready;
  bool started = false;
  context::fiber own;
  context::fiber scheduler;
  unsigned source_lane = 0;
  unsigned long long offered = 0;
  unsigned long long received = 0;

  void wait(State reason) {
    state = reason;
    scheduler = std::move(scheduler).resume();
  }
};

using enum Thread::State;

// The machine's mutex lets one kernel run at a time.
std::vector<Thread>* threads = nullptr;
Thread* running = nullptr;

void barrier() { running->wait(at_barrier); }

unsigned long long shuffle(unsigned mask, unsigned long long value, unsigned source_lane) {
  Thread& self = *running;
  self.offered = value;
  self.source_lane = source_lane;
  self.state = at_shuffle;
  // Only whole warps are emulated. One that has lost a thread waits for ever.
  const std::size_t first = (&self - threads->data()) / warp * warp;
  if (mask != ~0U || first + warp > threads->size()) abandon(CUDA_ERROR_LAUNCH_FAILED);
  const std::span lanes = std::span(*threads).subspan(first, warp);
  if (std::ranges::count(lanes, at_shuffle, &Thread::state) < warp) {
    self.wait(at_shuffle);
  } else {
    for (Thread& lane : lanes) {
      lane.received = lanes[lane.source_lane % warp].offered;
      lane.state = ready;
    }
  }
  return self.received;
}

void resume(Thread& thread, const Entry& entry, const void* argument) {
  static auto* const stacks = new context::pooled_fixedsize_stack(256 << 10);
  if (!std::exchange(thread.started, true)) {
    thread.own = {std::allocator_arg, *stacks,
                  [&thread, &entry, argument](context::fiber&& caller) {
                    thread.scheduler = std::move(caller);
                    entry.call(entry.kernel, argument);
                    thread.state = done;
                    return std::move(thread.scheduler);
                  }};
  }
  running = &thread;
  thread.own = std::move(thread.own).resume();
}

void run_block(const Entry& entry, const void* argument, bool falling) {
  const auto nthread = static_cast<unsigned>(threads->size());
  for (Thread& thread : *threads) thread = {};
  std::fill(entry.state->shared_begin, entry.state->shared_end, -1);
  const auto count = [](Thread::State state) {
    return std::ranges::count(*threads, state, &Thread::state);
  };
  while (count(done) < nthread) {
    if (count(ready) == 0) {
      if (count(at_shuffle) > 0) abandon(CUDA_ERROR_LAUNCH_FAILED);
      for (Thread& thread : *threads) {
        if (thread.state == at_barrier) thread.state = ready;
      }
    }
    for (unsigned turn = 0; turn < nthread; ++turn) {
      entry.state->thread.x = falling ? nthread - 1 - turn : turn;
      Thread& thread = (*threads)[entry.state->thread.x];
      if (thread.state == ready) resume(thread, entry, argument);
    }
  }
}

}  // namespace

void run_grid(const Entry& entry, const void* argument, unsigned nblock, unsigned nthread) {
  static unsigned nlaunch = 0;
  const bool falling = ++nlaunch % 2 == 0;
  std::vector<Thread> of_block(nthread);
  threads = &of_block;
  BlockState& state = *entry.state;
  state.barrier = barrier;
  state.shuffle = shuffle;
  state.grid_size = {nblock, 1, 1};
  state.block_size = {nthread, 1, 1};
  for (unsigned turn = 0; turn < nblock; ++turn) {
    state.block.x = falling ? nblock - 1 - turn : turn;
    run_block(entry, argument, falling != (turn % 2 == 1));
  }
}

}  // namespace emulated
