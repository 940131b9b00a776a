#pragma once

#include <bifrost/tests/emulator/block_state.hpp>

namespace emulated {

/// Runs a kernel, with a fiber for each thread. Each runs until it must wait, and blocks alternate
/// between rising and falling order, so that a missing barrier gives wrong results.
void run_grid(const Entry& entry, const void* argument, unsigned nblock, unsigned nthread);

}  // namespace emulated
