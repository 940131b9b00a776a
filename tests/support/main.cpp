#include <gtest/gtest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Measured plans are slow to make, and would write to the user's cache.
  setenv("BIFROST_FFT_PLANNING", "estimate", 1);
  setenv("BIFROST_DEVICE", "cpu", 1);
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
