#include <fmt/format.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/bench/python.hpp>

namespace bifrost::bench {
namespace {

struct ArrayCase {
  Shape shape;
  /// Nothing for all.
  std::optional<int> axis;

  Over over() const { return axis ? Over{{{*axis}}} : Over{}; }
  std::string name(std::string_view job) const {
    std::string lengths;
    for (const Index length : shape)
      lengths += fmt::format("{}{}", lengths.empty() ? "" : "x", length);
    return fmt::format("{} {}, {}", job, lengths, axis ? fmt::format("axis {}", *axis) : "all");
  }
  std::vector<std::string> arguments(const std::string& library, const std::string& job) const {
    std::vector<std::string> words{library, job, axis ? std::to_string(*axis) : "all"};
    for (const Index length : shape) words.push_back(std::to_string(length));
    return words;
  }
};

// Of 256 MiB each, which is far more than any cache, but less on a small GPU.
std::vector<ArrayCase> sum_cases(Index mib) {
  const Shape cube{mib, 512, 512};
  const Shape pairs{mib << 17, 2};
  return {{cube, 0}, {cube, 1}, {cube, 2}, {cube, {}}, {pairs, 0}, {{mib << 12, 64}, 1}};
}

std::vector<ArrayCase> softmax_cases(Index mib) {
  const Shape rows{mib * 16, 4096};
  return {{rows, 1}, {rows, 0}, {rows, {}}};
}

Array varied_floats(const Shape& shape, Space space) {
  Array array("f32", shape, space);
  map("x = 4 * sinf(i % 10007)", {{"x", reshape(array, {-1})}}, {.axis_names = {"i"}});
  return array;
}

// Reads that many runs of memory side by side, and does next to nothing with them.
template <int nstream>
[[gnu::always_inline]] inline std::uint64_t read_streams(const std::byte* start, Index nbyte) {
  using Line = std::uint64_t __attribute__((vector_size(32)));
  constexpr Index step = 2 * sizeof(Line);
  const Index length = nbyte / nstream;
  Line seen{};
  for (Index at = 0; at + step <= length; at += step) {
#pragma GCC unroll 8
    for (int stream = 0; stream < nstream; ++stream) {
      const auto* line = reinterpret_cast<const Line*>(start + stream * length + at);
      seen |= line[0] ^ line[1];
    }
  }
  return seen[0] | seen[1] | seen[2] | seen[3];
}

[[gnu::always_inline]] inline std::uint64_t read_somehow(const std::byte* start, Index nbyte,
                                                         int nstream) {
  return nstream == 1   ? read_streams<1>(start, nbyte)
         : nstream == 4 ? read_streams<4>(start, nbyte)
                        : read_streams<8>(start, nbyte);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::uint64_t read_widely(const std::byte* start, Index nbyte,
                                                  int nstream) {
  return read_somehow(start, nbyte, nstream);
}
#endif

std::uint64_t read_memory(const std::byte* start, Index nbyte, int nstream) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return read_widely(start, nbyte, nstream);
#endif
  return read_somehow(start, nbyte, nstream);
}

constexpr int narray_call = 7;

// In GB/s, by the best of the ways, on the threads that the sums have.
double memory_read_rate(const Array& array) {
  WorkerPool& pool = WorkerPool::shared();
  const Index ntask = Index{8} * pool.nthread();
  const Index share = array.nbyte() / ntask / 4096 * 4096;
  std::atomic<std::uint64_t> seen = 0;
  double least = std::numeric_limits<double>::infinity();
  for (const int nstream : {1, 4, 8}) {
    least = std::min(least, median_seconds(narray_call, [&] {
                       pool.run(ntask, [&](Index task) {
                         seen |= read_memory(array.data() + task * share, share, nstream);
                       });
                     }));
  }
  return static_cast<double>(share * ntask) / least / 1e9;
}

// In GB/s of input. On a GPU, calls are queued back to back.
Measure array_rate(const Array& in, std::function<void()> work) {
  const int nqueued = in.space() == Space::cuda ? 8 : 1;
  return [nbyte = static_cast<double>(in.nbyte()), nqueued, work = std::move(work)] {
    return nqueued * nbyte / 1e9 / median_seconds(narray_call, [&] {
             for (int i = 0; i < nqueued; ++i) work();
             if (nqueued > 1) synchronize();
           });
  };
}

Measure sum_rate(const Array& in, const Over& over) {
  return array_rate(in, [in, over, out = statistic(Statistic::sum, in, over)] {
    statistic(Statistic::sum, in, out, over);
  });
}

}  // namespace

void measure_arrays(const Settings& settings, const Report& report) {
  constexpr Index mib = 256;
  for (const ArrayCase& each : sum_cases(mib)) {
    const Array in = varied_floats(each.shape, Space::system);
    const Rounds rounds(settings.rounds,
                        {sum_rate(in, each.over()), [&] { return memory_read_rate(in); }});
    report({each.name("sum"), "GB/s", rounds.rate(0), "reading it", rounds.rate(1),
            rounds.ratio(0, 1), 0.8});
  }
  const auto python = python_with("bifrost.special, scipy.special");
  if (!python)
    return log(Severity::notice,
               "no Python has both the package and SciPy, so softmax is left out");
  for (const ArrayCase& each : softmax_cases(mib)) {
    const Rounds rounds(
        settings.rounds,
        {scripted(*python, "array_functions.py", each.arguments("bifrost", "softmax")),
         scripted(*python, "array_functions.py", each.arguments("scipy", "softmax"))});
    report({each.name("softmax"), "MB/s", 1e3 * rounds.rate(0), "SciPy", 1e3 * rounds.rate(1),
            rounds.ratio(0, 1), 3});
  }
}

void measure_gpu_arrays(const Settings& settings, const Report& report) {
  const auto python = python_with("cupy");
  const auto compare = [&](const ArrayCase& each, const std::string& job, const Measure& ours) {
    std::vector<Measure> sides{ours};
    if (python)
      sides.push_back(scripted(*python, "array_functions.py", each.arguments("cupy", job)));
    const Rounds rounds(settings.rounds, sides);
    const std::string name = each.name("GPU " + job);
    report(python ? Result{name, "GB/s", rounds.rate(0), "CuPy", rounds.rate(1), rounds.ratio(0, 1)}
                  : Result{name, "GB/s", rounds.rate(0)});
  };
  const Index mib = std::min<Index>(256, settings.gpu_mib);
  for (const ArrayCase& each : sum_cases(mib))
    compare(each, "sum", sum_rate(varied_floats(each.shape, Space::cuda), each.over()));
  for (const ArrayCase& each : softmax_cases(mib)) {
    const Array in = varied_floats(each.shape, Space::cuda);
    const Array out("f32", each.shape, Space::cuda);
    compare(each, "softmax", array_rate(in, [&] { softmax(in, out, each.over()); }));
  }
}

}  // namespace bifrost::bench
