#include <fmt/format.h>

#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/reference.hpp>

// A plan of FFT, detection and sum is rewritten into one kernel, which these compare with the
// three definitions applied in turn.
namespace bifrost::test {
namespace {

struct Job {
  DType dtype = "ci8";
  Index nchan = 1;
  Index nout = 1;
  Index nint = 1;
  Index nfft = 8;
  Index npol = 2;
  std::string mode = "stokes_i";
  bool shift = true;
  bool scattered = false;

  std::string check(Random& random) const {
    const Tensor voltages = random_tensor(random, dtype, {nchan, nout * nint, nfft, npol});
    Tensor expected = reference::dft(reference::to_unity(voltages, dtype), 2);
    if (shift) expected = reference::fftshift(expected, 2);
    expected = reference::reduce(reference::detect(expected, mode, 3), 1, nint, "mean");
    expected = reference::transpose(expected, {1, 3, 0, 2});

    const ScatteredArray odd(random, dtype, voltages);
    const Array plain = to_array(voltages, dtype, Space::cuda);
    const ArrayView& in = scattered ? odd.view : plain;
    Plan plan(in);
    extend(plan, FftOptions{.axes = {2}, .apply_fftshift = shift});
    extend(plan, TransposeOptions{{1, 3, 0, 2}});
    extend(plan, DetectOptions{mode, 1});
    extend(plan, ReduceOptions{0, nint, "mean"});
    const ScatteredArray out(random, "f32", expected.shape);
    Operation(std::move(plan))(in, out.view);
    const std::string complaint = difference(Tensor(out.view), expected, 1e-5);
    if (complaint.empty()) return "";
    return fmt::format("{} {} in groups of {}, {}: {}", dtype.name(), voltages.shape.to_string(),
                       nint, mode, complaint);
  }
};

TEST(Spectrum, MatchesTheDefinitionsForAnySmallJob) {
  for_each_instruction_set([] {
    for_random_cases([](Random& random) {
      Job job{.dtype = pick_one<DType>(random, {"ci8", "ci8", "ci8", "ci4", "ci16", "cf32"}),
              .nchan = pick(random, 1, 3),
              .nout = pick(random, 1, 5),
              .nfft = pick_one<Index>(random, {4, 8, 8, 12, 16, 32, 64, 128, 256, 512, 1024}),
              .npol = pick_one<Index>(random, {1, 2, 2}),
              .mode = pick_one<std::string>(random, {"scalar", "stokes_i", "stokes", "coherence"}),
              .shift = pick(random, 0, 1) == 1,
              .scattered = pick(random, 0, 3) == 0};
      job.nint = pick(random, 1, std::max<Index>(2, 600 / job.nfft));
      return job.check(random);
    });
  });
}

TEST(Spectrum, MatchesTheDefinitionsWhereBothPolarisationsShareAVector) {
  Random random(2);
  for (const Index nfft : {256, 1024, 4096}) {
    for (const bool apart : {false, true}) {
      const Job job{.nchan = 2,
                    .nout = 2,
                    .nint = 5,
                    .nfft = nfft,
                    .mode = apart ? "scalar" : "stokes_i",
                    .shift = apart};
      EXPECT_EQ(job.check(random), "");
    }
  }
  EXPECT_EQ((Job{.nint = 2100, .nfft = 256, .mode = "scalar"}.check(random)), "");
}

TEST(Spectrum, TakesEverySecondPairOfSamples) {
  Random random(3);
  const Array all = to_array(random_tensor(random, "ci8", {3, 512, 2}), "ci8", Space::system);
  const ArrayView some = all.slice(1, 0, 512, 2);
  Plan plan(some);
  extend(plan, FftOptions{.axes = {1}});
  extend(plan, DetectOptions{"stokes_i", 2});
  extend(plan, ReduceOptions{0});
  const Tensor bins = reference::dft(reference::to_unity(Tensor(some), "ci8"), 1);
  EXPECT_EQ(
      difference(Tensor(Operation(std::move(plan))(some)),
                 reference::reduce(reference::detect(bins, "stokes_i", 2), 0, 3, "sum"), 1e-5),
      "");
}

TEST(Spectrum, MatchesTheDefinitionsForLongTransformsAndLongSums) {
  Random random(1);
  for_each_instruction_set([&] {
    for (const Index nfft : {2048, 4096, 8192, 16384, 32768}) {
      EXPECT_EQ((Job{.nint = 3, .nfft = nfft, .mode = nfft % 3 == 1 ? "stokes" : "stokes_i"}.check(
                    random)),
                "");
    }
    EXPECT_EQ((Job{.nint = 9001, .nfft = 8, .mode = "coherence"}.check(random)), "");
    EXPECT_EQ((Job{.nint = 4100, .nfft = 64}.check(random)), "");
  });
  EXPECT_EQ((Job{.nint = 2, .nfft = 1 << 18}.check(random)), "");
}

}  // namespace
}  // namespace bifrost::test
