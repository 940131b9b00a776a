// What only a GPU, or the emulator, can show.

#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>
#include <bifrost/tests/support/streams.hpp>
#include <future>

namespace bifrost::test {
namespace {

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    if (gpu_count() == 0) GTEST_SKIP() << "it needs a GPU or the emulator";
  }

  void TearDown() override { set_gpu(0); }

  Random random{1};
};

TEST_F(Gpu, ExhaustedMemoryIsAnErrorAfterWhichWorkGoesOn) {
  const Index too_much = gpu_info(0).memory_nbyte + 1;
  EXPECT_ERROR(Array("u8", {too_much}, Space::cuda), "is out of memory: ");
  RingWriter writer(
      Ring({.name = "huge", .space = Space::cuda, .budget = MemoryBudget(4 * too_much)}));
  writer.begin_sequence({}, {.buffer_nbyte = too_much});
  EXPECT_ERROR(writer.reserve(1), "ring 'huge': GPU 0 (");
  const Tensor values = random_tensor(random, "i8", {100});
  EXPECT_EQ(difference(Tensor(unpack(to_array(values, "i8", Space::cuda), {"f32"})), values), "");
}

TEST_F(Gpu, RefusesAGpuThatIsNotThereAndAMisalignedArray) {
  EXPECT_ERROR(set_gpu(gpu_count()), "there is no GPU");
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_recording(chain, counting(1, 1));
  EXPECT_ERROR(chain.blocks.copy(Space::cuda, {.gpu = 99}),
               "copy_0: there is no GPU 99: this host has");
  const Array bytes("u8", {16}, Space::cuda);
  EXPECT_ERROR(detect(bytes.slice(0, 4, 12).reinterpreted("cf32", {1}), DetectOptions{}),
               "a multiple of 8 bytes");
  EXPECT_ERROR(Array(bytes.slice(0, 2, 14).reinterpreted("f32", {3}).reversed(0)),
               "a multiple of 4 bytes");
}

TEST_F(Gpu, ANewArrayIsZeroedBeforeAnotherThreadCanWriteToIt) {
  const Array shared("i32", {5}, Space::cuda);
  std::async(std::launch::async, [&] { map("x = 5", {{"x", shared}}); }).get();
  EXPECT_THAT(Tensor(shared).values, testing::Each(5.0));
}

TEST_F(Gpu, APipelineSeesWhatItsCallerHasQueued) {
  const Array offset("i32", {1}, Space::cuda);
  const Sequence result = run_chain(counting(3, 3), [&](BlockChainer& chain) {
    map("x = 5", {{"x", offset}});
    chain.device_transform([&](const ReadGulp& in, WriteGulp& out) {
      map("y = x + offset", {{"x", in.data()}, {"y", out.data()}, {"offset", offset}});
    });
  });
  EXPECT_THAT(result.data.values, testing::ElementsAre(5.0, 6.0, 7.0));
}

TEST_F(Gpu, WorkStaysInOrderAndWithItsArraysAcrossGpus) {
  if (gpu_count() < 2) GTEST_SKIP() << "it needs two GPUs";
  const Tensor values = random_tensor(random, "f32", {40, 50});
  const Array first = to_array(values, "f32", Space::cuda);
  set_gpu(1);
  const Array turned = transpose(first, {{1, 0}});
  const ScatteredArray second(random, "f32", Shape{50, 40});
  copy(turned, second.view);
  map("x = 0", {{"x", turned}});
  map("x = -x", {{"x", second.view}});
  EXPECT_EQ(detail::cuda::gpu_of(turned.data()), 0);
  EXPECT_EQ(detail::cuda::gpu_of(second.view.data()), 1);
  EXPECT_EQ(difference(Tensor(second.view),
                       reference::map(reference::transpose(values, {1, 0}), std::negate())),
            "");
  EXPECT_ERROR(map("a = b", {{"a", turned}, {"b", second.view}}),
               "'a' is on GPU 0 and 'b' is on GPU 1");
}

TEST_F(Gpu, UploadsKernelsAndDownloadsEachHaveAStream) {
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_recording(chain, {{.dtype = "ci8", .axes = {{"time"}, {"x", 12}}},
                        random_tensor(random, "ci8", {8, 12})});
  chain.blocks.copy(Space::cuda);
  chain.blocks.fft({.axes = {"x"}});
  chain.blocks.detect("scalar");
  chain.blocks.accumulate(2);
  chain.blocks.map("out = in + 1");
  chain.blocks.copy(Space::cuda_host);
  chain.blocks.quantize("i8");
  pipeline.run();
  std::vector<int> threads;
  for (const BlockStatus& block : pipeline.status().blocks) threads.push_back(block.thread);
  EXPECT_THAT(threads, testing::ElementsAre(0, 0, 1, 1, 1, 1, 2, 3));
  EXPECT_EQ(status_of(pipeline, "accumulate_0").merged_into, "detect_0");
}

TEST_F(Gpu, AChainHasCompiledItsKernelsBeforeDataFlow) {
  const TemporaryFolder folder;
  const Setting empty_cache("BIFROST_CACHE_DIR", folder.path());
  clear_kernel_cache();
  Index before_data = 0;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  chain.source({.dtype = "ci8", .axes = {{"time"}, {"x", 96}, {"pol", 2}}, .gulp_nframe = 16},
               [&](WriteGulp& out) {
                 if (out.first_frame() == 0)
                   before_data = std::ssize(kernel_cache_status().kernels);
                 return out.first_frame() < 200 ? out.nframe() : 0;
               });
  chain.blocks.copy(Space::cuda);
  chain.blocks.fft({.axes = {"x"}, .apply_fftshift = true});
  chain.blocks.detect("stokes");
  chain.blocks.reduce({"time", 64, "mean"});
  chain.blocks.quantize("i16");
  pipeline.run();
  EXPECT_GE(before_data, 4);
  EXPECT_EQ(std::ssize(kernel_cache_status().kernels), before_data);
}

void write(RingWriter& writer, Space space, Index nbyte, int value) {
  WriteSpan span = writer.reserve(nbyte);
  const Array filled("u8", {nbyte});
  std::ranges::fill(filled.values<std::uint8_t>(), value);
  copy(filled, {span.data(), "u8", {nbyte}, space});
  span.commit();
}

void queue_read(const ReadSpan& span, Space space, const ArrayView& into) {
  detail::queue_copy({span.data(), "u8", {span.size()}, space}, into);
}

// The reader's copy is only queued when it lets go, or finds it sound, and the writer then laps it.
std::vector<Number> read_and_be_lapped(Space space, Guarantee guarantee) {
  const Ring ring({.space = space});
  RingReader reader(ring, guarantee);
  RingWriter writer(ring);
  writer.begin_sequence({});
  write(writer, space, 64, 1);

  const Array kept("u8", {64}, Space::cuda);
  synchronize();
  std::promise<void> released;
  std::promise<void> lapped;
  auto reading = std::async(std::launch::async, [&] {
    reader.open_next();
    ReadSpan span = reader.acquire(0, 64);
    queue_read(span, space, kept);
    EXPECT_EQ(span.overwritten_nbyte(), 0);
    span.release();
    reader.close_sequence();
    released.set_value();
    lapped.get_future().wait();
    return Tensor(kept).values;
  });
  released.get_future().wait();
  const Index capacity = ring.status().capacity_nbyte;
  for (int i = 0; i < 4; ++i) write(writer, space, capacity / 4, 2);
  lapped.set_value();
  return reading.get();
}

TEST_F(Gpu, WhatAReaderHasQueuedRunsBeforeTheWriterLapsIt) {
  for (const Space space : {Space::cuda, Space::cuda_host}) {
    EXPECT_THAT(read_and_be_lapped(space, Guarantee::guaranteed), testing::Each(1.0));
    EXPECT_THAT(read_and_be_lapped(space, Guarantee::overrunnable), testing::Each(1.0));
  }
}

TEST_F(Gpu, AnUploadFromAGhostBufferEndsBeforeTheBufferIsReused) {
  const Ring ring({.space = Space::cuda_host, .storage = RingStorage::ghost});
  RingReader reader(ring);
  RingWriter writer(ring);
  writer.begin_sequence({}, {.buffer_nbyte = 4096});
  write(writer, Space::cuda_host, 2000, 0);
  reader.open_next();
  reader.acquire(1999, 1);
  write(writer, Space::cuda_host, 2000, 0);
  reader.acquire(3999, 1);
  write(writer, Space::cuda_host, 100, 1);
  write(writer, Space::cuda_host, 100, 2);

  const Array kept("u8", {100}, Space::cuda);
  queue_read(reader.acquire(4000, 100), Space::cuda_host, kept);
  reader.acquire(4050, 100);
  EXPECT_THAT(Tensor(kept).values, testing::Each(1.0));
}

}  // namespace
}  // namespace bifrost::test
