// Gives the real NVRTC what the emulator has run. It needs no GPU.

#include <bifrost/core/cuda/libraries.hpp>
#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/worker_pool.hpp>
#include <bifrost/core/jit/diagnostics.hpp>
#include <bifrost/core/jit/map_source.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <set>

namespace bifrost::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::array architectures{75, 80, 90, 120};

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    if (folder.empty() || is_emulated()) GTEST_SKIP() << "`make test` runs it after the emulator";
    compiler = detail::cuda::load_compiler(13000, architectures[0]);
  }

  /// By their first kernel's name.
  std::map<std::string, std::vector<std::string>> recorded_sources() const {
    std::map<std::string, std::vector<std::string>> sources;
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(folder), {})) {
      const std::string source = file_contents(file);
      const std::size_t end = source.find("(BIFROST_ARGUMENT");
      if (end == std::string::npos) continue;
      const std::size_t begin = source.find_last_of(" \n", end) + 1;
      sources[source.substr(begin, end - begin)].push_back(source);
    }
    return sources;
  }

  fs::path folder = detail::environment("EMULATOR_SOURCES");
  std::unique_ptr<detail::cuda::Compiler> compiler;
};

TEST_F(Nvrtc, CompilesEveryKernelForEveryArchitecture) {
  const auto sources = recorded_sources();
  std::vector<std::string> names;
  names.reserve(sources.size());
  for (const auto& [name, variants] : sources) names.push_back(name);
  EXPECT_THAT(names, testing::ElementsAre("add_delayed", "apply_responses", "apply_taps", "blend",
                                          "combine", "convert", "copy", "correct",
                                          "filter_sections", "find_repeats", "fold", "map_strided",
                                          "measure_octaves", "relayout", "romein", "routine_pieces",
                                          "spectrum", "sum_bands", "turn_values"));
  // The first few variants of each kernel meet every architecture, and the rest take turns.
  const std::size_t nthorough = detail::environment("NVRTC_ALL").empty() ? 4 : SIZE_MAX;
  std::vector<std::pair<const std::string*, int>> jobs;
  for (const auto& [name, variants] : sources) {
    for (std::size_t i = 0; i < variants.size(); ++i) {
      for (std::size_t k = 0; k < architectures.size(); ++k) {
        if (i < nthorough || i % architectures.size() == k)
          jobs.emplace_back(&variants[i], architectures[k]);
      }
    }
  }
  WorkerPool::shared().run(std::ssize(jobs), [&](Index job) {
    const auto [source, architecture] = jobs[job];
    const auto result = compiler->compile(*source, architecture);
    // The compiler only warns of this, and emits a trap.
    EXPECT_THAT(result.log, testing::Not(HasSubstr("atomic on local memory")));
    EXPECT_FALSE(result.image.empty()) << "sm_" << architecture << "\n"
                                       << source->substr(0, 200) << "\n"
                                       << result.log.substr(0, 1500);
  });
}

TEST_F(Nvrtc, ItsComplaintsAreTracedToTheUsersLine) {
  const auto error_for = [&](std::string_view code) {
    const detail::MapSpec spec{code, "", {}, 2, {{"a", "f32", true, 2, 0, true}}, true};
    const detail::MapText text(code, "", {"a"});
    return explain_failure(compiler->compile(detail::MapSource(spec, text).text, 90).log, text);
  };
  EXPECT_EQ(error_for("a = 1;\n a += gian;"),
            "line 2: identifier \"gian\" is undefined\n    a += gian;");
  EXPECT_THAT(error_for("\n\na(0) = 1"),
              AllOf(HasSubstr("line 3: "), HasSubstr("one index for each of its axes")));
}

}  // namespace
}  // namespace bifrost::test
