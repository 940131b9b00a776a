#include <gtest/gtest.h>

#include <bifrost/core/host/files.hpp>
#include <bifrost/core/host/log.hpp>
#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  // Measured plans are slow to make, and would write to the user's cache.
  setenv("BIFROST_FFT_PLANNING", "estimate", 1);
  // With BIFROST_DEVICE=cuda, the same tests run on a GPU or on the emulator.
  setenv("BIFROST_DEVICE", "cpu", 0);
  const bifrost::detail::TemporaryFolder cache;
  setenv("BIFROST_CACHE_DIR", cache.path().c_str(), 0);
  const bifrost::detail::TemporaryFolder runtime;
  setenv("BIFROST_RUNTIME_DIR", runtime.path().c_str(), 1);
  bifrost::set_log_handler([](bifrost::Severity severity, std::string_view message) {
    if (severity == bifrost::Severity::warning)
      std::fprintf(stderr, "%s\n", std::string(message).c_str());
  });
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("RC_PARAMS", "seed=1 max_success=200", 0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
