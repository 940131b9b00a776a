// Each fault is planted beside its correct twin, to show that the emulator tells them apart.

#include <sys/mman.h>

#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <future>

namespace bifrost::test {
namespace {

namespace cuda = detail::cuda;

class Emulator : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_emulated()) GTEST_SKIP() << "it needs the emulator";
  }

  /// Queues one block of 64 threads, which see the array as `int* data`.
  static void launch(const std::string& body, const ArrayView& array) {
    const std::byte* data = array.data();
    // They are kept, because unloading one waits for every stream.
    static auto* const programs = new std::vector<cuda::Program>;
    const std::string source =
        "extern \"C\" __global__ void planted(int* data) { const int t = threadIdx.x; " + body +
        " }";
    programs->emplace_back(source, "a test", [](const std::string& log) { return log; })
        .launch("planted", {1, 64}, static_cast<const void*>(&data));
  }

  static std::vector<int> on_host(const ArrayView& array) {
    const Array host = copy(array, Space::system);
    return {host.values<int>().begin(), host.values<int>().end()};
  }

  // A fault spoils every later call, as it does on a GPU, so this ends its process.
  [[noreturn]] static void exit_with_outcome(const std::string& body) {
    const Array data("i32", {63}, Space::cuda);
    launch(body, data);
    std::fputs(error_of(synchronize).c_str(), stderr);
    std::_Exit(0);
  }
};

TEST_F(Emulator, CatchesAMissingEventWait) {
  for (const bool waits : {true, false}) {
    const Array data("i32", {64}, Space::cuda);
    synchronize();
    launch("data[t] = 7;", data);
    const cuda::Event written = cuda::Event::now();
    const auto read = [&] {
      if (waits) written.wait_on_gpu();
      return on_host(data);
    };
    EXPECT_THAT(std::async(std::launch::async, read).get(), testing::Each(waits ? 7 : 0));
  }
}

TEST_F(Emulator, CatchesAMissingBarrier) {
  std::vector<int> reversed;
  for (int t = 63; t >= 0; --t) reversed.push_back(t);
  const Array data("i32", {64}, Space::cuda);
  for (const std::string barrier : {"__syncthreads();", "", ""}) {
    launch("__shared__ int s[64]; s[t] = t; " + barrier + " data[t] = s[63 - t];", data);
    EXPECT_EQ(on_host(data) == reversed, !barrier.empty());
  }
}

TEST_F(Emulator, RunsThreadsInBothOrders) {
  const Array data("i32", {1}, Space::cuda);
  launch("*data = t;", data);
  const int first = on_host(data)[0];
  launch("*data = t;", data);
  EXPECT_THAT((std::array{first, on_host(data)[0]}), testing::UnorderedElementsAre(0, 63));
}

using EmulatorDeathTest = Emulator;

TEST_F(EmulatorDeathTest, CatchesAccessesThatAGpuWouldNotForgive) {
  const testing::ExitedWithCode done(0);
  EXPECT_EXIT(exit_with_outcome("if (t < 63) data[t] = t;"), done, "nothing was thrown");
  EXPECT_EXIT(exit_with_outcome("data[t] = t;"), done, "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EXIT(exit_with_outcome("data[t - 1] = t;"), done, "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EXIT(exit_with_outcome("data[0] = data[1000];"), done, "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_EXIT(
      exit_with_outcome("struct alignas(16) P { int v[4]; }; *(P*)(data + 8) = *(P*)(data + 1);"),
      done, "CUDA_ERROR_MISALIGNED_ADDRESS");
  EXPECT_EXIT(exit_with_outcome("if (t < 63) data[t] = __shfl_xor_sync(~0U, t, 1);"), done,
              "CUDA_ERROR_LAUNCH_FAILED");
}

TEST_F(EmulatorDeathTest, KeepsTheHostOutOfDeviceMemory) {
  const int key = pkey_alloc(0, 0);
  if (key < 0) GTEST_SKIP() << "this processor has no protection keys";
  pkey_free(key);
  const Array data("i32", {1}, Space::cuda);
  EXPECT_DEATH(*reinterpret_cast<volatile int*>(data.data()) = 1, "");
}

}  // namespace
}  // namespace bifrost::test
