#pragma once

// What the emulator and a kernel that it has compiled share.

namespace emulated {

struct Dimensions {
  unsigned x, y, z;
};

struct BlockState {
  Dimensions thread, block, block_size, grid_size;
  void (*barrier)();
  unsigned long long (*shuffle)(unsigned mask, unsigned long long value, unsigned source_lane);
  char* shared_begin;
  char* shared_end;
};

struct Entry {
  /// Null if the preprocessor left the kernel out.
  void (*kernel)();
  void (*call)(void (*kernel)(), const void* argument);
  unsigned long argument_nbyte;
  BlockState* state;
};

}  // namespace emulated
