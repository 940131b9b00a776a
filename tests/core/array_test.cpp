#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <numeric>
#include <thread>

namespace bifrost::test {
namespace {

using testing::ElementsAre;

TEST(DataType, ParsesAndPrintsItsName) {
  for (const char* name : {"u1", "i4", "ci2", "ci64", "u64", "f16", "cf32", "f64"})
    EXPECT_EQ(DType(name).name(), name);
  EXPECT_EQ(DType("ci4").element_nbit(), 8);
  EXPECT_EQ(DType("ci16").as_floating(), DType("cf32"));
  EXPECT_EQ(DType("i32").as_floating(), DType("f64"));
  EXPECT_EQ(DType::of<std::complex<double>>(), DType("cf64"));
  for (const char* name : {"", "c", "f8", "i3", "i128", "float32", "i8 ", "i-8"}) {
    EXPECT_ERROR(DType{name}, "there is no data type");
  }
}

TEST(Arrays, ViewsShareMemoryAndCopiesDoNot) {
  const Array array("i32", {2, 3});
  std::iota(array.values<int>().begin(), array.values<int>().end(), 0);
  const ArrayView view = array.transposed({1, 0}).reversed(0).slice(0, 0, 3, 2);
  const Array kept(view);
  view.at<int>({0, 1}) = 50;
  EXPECT_THAT(array.values<int>(), ElementsAre(0, 1, 2, 3, 4, 50));
  EXPECT_THAT(kept.values<int>(), ElementsAre(2, 5, 0, 3));
  EXPECT_FALSE(view.merged(0));
  EXPECT_EQ(array.merged(0)->split(0, 2).at<int>({2, 0}), 4);
}

TEST(Arrays, RefuseWrongAccess) {
  const Array array("f32", {2, 3});
  EXPECT_ERROR(array.values<int>(), "holds f32, but was accessed as i32");
  EXPECT_ERROR(array.at<float>({2, 0}), "outside shape [2, 3]");
  EXPECT_ERROR(array.at<float>({0}), "outside shape");
  EXPECT_ERROR(array.read_only().values<float>(), "read-only");
  EXPECT_ERROR(array.transposed({1, 0}).values<float>(), "strided");
  EXPECT_ERROR(array.reinterpreted("u8", {23}), "differ in size");
  EXPECT_ERROR(Array("f32", {Index{1} << 40, Index{1} << 40}), "too large");
  EXPECT_ERROR(Array("f32", {-2}), "negative length");
  EXPECT_ERROR(Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}), "more than 8 axes");
}

TEST(Spaces, OnlyCudaIsClosedToTheHostWithOrWithoutAGpu) {
  for (const char* name : {"system", "cuda_host", "cuda_managed"}) {
    EXPECT_THAT(Array("u8", {2}, parse_space(name)).values<std::uint8_t>(),
                testing::ElementsAre(0, 0));
  }
  EXPECT_ERROR(Array("u8", {2}, Space::cuda).values<std::uint8_t>(), "the host cannot read");
  EXPECT_ERROR(parse_space("gpu"), "no memory space 'gpu'");
  EXPECT_ERROR(Ring({.space = Space::cuda_managed}), "is for arrays");
}

TEST(Workers, RunEachTaskOnceForSeveralCallersAndPassOnErrors) {
  WorkerPool pool(3);
  std::vector<int> counts(4000);
  {
    const auto call = [&](Index first) {
      for (Index job = 0; job < 100; ++job)
        pool.run(20, [&](Index i) { ++counts[first + 20 * job + i]; });
    };
    const std::jthread other(call, 2000);
    call(0);
  }
  EXPECT_THAT(counts, testing::Each(1));
  EXPECT_ERROR(pool.run(100, [](Index i) { DType(i == 57 ? "x" : "u8"); }), "no data type 'x'");
}

TEST(Topology, BindsAThreadAndLetsItGo) {
  std::jthread([] {
    const int core = available_cores().back();
    bind_thread({core});
    EXPECT_THAT(thread_cores(), ElementsAre(core));
    EXPECT_GE(numa_node_of(core), 0);
    bind_thread({});
    EXPECT_EQ(thread_cores(), available_cores());
    EXPECT_ERROR(bind_thread({99999}), "core 99999 is not available");
  }).join();
}

}  // namespace
}  // namespace bifrost::test
