#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/matmul/blas_library.hpp>
#include <bifrost/tools/bench/harness.hpp>
#include <random>
#include <set>

namespace bifrost::bench {
namespace {

using detail::Gemm;

Array random_bytes(DType dtype, const Shape& shape, Space space) {
  const Array array(dtype, shape);
  std::minstd_rand random;
  std::generate_n(array.data(), array.nbyte(),
                  [&] { return static_cast<std::byte>(random() >> 8); });
  return copy(array, space);
}

/// Two polarisations of 256 stations. Rates are in millions of voltages a second.
class ArrayJob {
 public:
  ArrayJob(const Settings& settings, Space space)
      : space_(space), nthread_(settings.nthread), pool_(nthread_) {
    if (space == Space::cuda) {
      // A small size is for the emulator.
      nstation_ = settings.gpu_mib < 64 ? 8 : 256;
      nchan_ = std::clamp<Index>(settings.gpu_mib / 8, 1, 96);
    } else {
      nchan_ = std::max<Index>(16, Index{4} * nthread_);
    }
  }

  Index nstation() const { return nstation_; }
  Index nchan() const { return nchan_; }

  /// A block between a ring that is kept full and one that is thrown away. The clock starts once
  /// the rings are full.
  Measure block(DType dtype, Index nframe_per_output,
                const std::function<void(BlockChainer&)>& add) const {
    return [this, dtype, nframe_per_output, add] {
      const Array gulp = random_bytes(dtype, {nframe, nchan_, nstation_, 2}, space_);
      Pipeline pipeline({.nthread = nthread_});
      BlockChainer chain(pipeline);
      chain.add<Repeater>(gulp, ngulp);
      add(chain);
      const Clock& clock = chain.add<Clock>(nwarming * nframe / nframe_per_output);
      pipeline.run();
      return rate(clock.nframe * nframe_per_output,
                  std::chrono::duration<double>(clock.last - clock.first).count());
    };
  }

  /// Converts each matrix of `ninput` inputs, and multiplies it by its adjoint or by weights. The
  /// voltages lie as suits it best, a matrix at a time.
  Measure blas(Index ninput, std::optional<Index> nbeam) {
    const Index nmatrix = nchan_ * nstation_ * 2 / ninput;
    const Array voltages = random_bytes("ci8", {nmatrix, nframe, ninput}, space_);
    const Array weights =
        unpack(random_bytes("ci8", {nmatrix, ninput, nbeam.value_or(1)}, space_), {"cf32"});
    const Array results("cf32", {nmatrix, nbeam ? nframe : ninput, nbeam.value_or(ninput)}, space_);
    const auto multiply = [=, this](Index first, Index count) {
      Scratch scratch(space_);
      const ArrayView floats = scratch.array("cf32", {count, nframe, ninput});
      detail::convert(voltages.slice(0, first, first + count), floats);
      const auto matrices = [&](const ArrayView& all, Index from, Gemm::Op op = Gemm::Op::none) {
        return Gemm::Matrices{all.slice(0, from, from + count).data(), all.strides()[1],
                              all.strides()[0], op};
      };
      const Gemm gemm = nbeam ? Gemm{Gemm::Type::cf32,
                                     *nbeam,
                                     nframe,
                                     ninput,
                                     count,
                                     matrices(weights, first),
                                     matrices(floats, 0),
                                     matrices(results, first)}
                              : Gemm{Gemm::Type::cf32,
                                     ninput,
                                     ninput,
                                     nframe,
                                     count,
                                     matrices(floats, 0),
                                     matrices(floats, 0, Gemm::Op::adjoint),
                                     matrices(results, first),
                                     true};
      space_ == Space::cuda ? detail::cuda::blas().multiply(gemm, detail::cuda::stream())
                            : detail::blas::library().multiply(gemm);
    };
    return [=, this] {
      constexpr int nrepeat = 8;
      return rate(nrepeat * nframe, median_seconds(1, [&] {
                    for (int i = 0; i < nrepeat; ++i)
                      space_ == Space::cuda
                          ? multiply(0, nmatrix)
                          : pool_.run(nmatrix, [&](Index matrix) { multiply(matrix, 1); });
                    synchronize();
                  }));
    };
  }

  static constexpr Index nframe = 1024;

 private:
  static constexpr Index ngulp = 32;
  static constexpr Index nwarming = 8;

  /// Writes each place in its ring once, as a network card would without our help.
  class Repeater final : public SourceBlock {
   public:
    Repeater(Array gulp, Index count) : gulp_(std::move(gulp)), count_(count) {}

    std::optional<Space> output_space() const override { return gulp_.space(); }
    bool takes_device_memory() const override { return true; }

    std::optional<Header> next_sequence() override {
      if (std::exchange(begun_, true)) return std::nullopt;
      return Header{.dtype = gulp_.dtype(),
                    .axes = {{"time"},
                             {"freq", gulp_.shape()[1], Scale{60, 0.025}, "MHz"},
                             {"station", gulp_.shape()[2]},
                             {"pol", 2}},
                    .gulp_nframe = nframe};
    }

    Index on_data(WriteGulp& out) override {
      if (out.first_frame() >= count_ * nframe) return 0;
      if (written_.insert(out.data().data()).second) copy(gulp_, out.data());
      return nframe;
    }

   private:
    Array gulp_;
    Index count_;
    bool begun_ = false;
    std::set<const std::byte*> written_;
  };

  class Clock final : public SinkBlock {
   public:
    explicit Clock(Index nuntimed) : nuntimed_(nuntimed) {}

    bool takes_device_memory() const override { return true; }
    void on_data(const ReadGulp& in) override {
      synchronize();
      last = std::chrono::steady_clock::now();
      if (in.first_frame() < nuntimed_) first = last;
      if (in.first_frame() >= nuntimed_) nframe += in.nframe();
    }

    std::chrono::steady_clock::time_point first;
    std::chrono::steady_clock::time_point last;
    Index nframe = 0;

   private:
    Index nuntimed_;
  };

  double rate(Index count, double seconds) const {
    return static_cast<double>(count * nchan_ * nstation_ * 2) / seconds / 1e6;
  }

  Space space_;
  int nthread_;
  WorkerPool pool_;
  Index nstation_ = 256;
  Index nchan_;
};

}  // namespace

void measure_antennas(const Settings& settings, Space space, const Report& report) {
  const std::string device = space == Space::cuda ? "GPU " : "";
  try {
    log(Severity::notice, "the baseline for matrices is " +
                              (space == Space::cuda ? "cuBLAS " + detail::cuda::blas().version()
                                                    : detail::blas::library().describe()));
  } catch (const Error& error) {
    return log(Severity::notice,
               fmt::format("the correlator and the beamformer are left out: {}", error.what()));
  }
  ArrayJob job(settings, space);
  const auto compare = [&](const std::string& name, const auto& ours, const char* baseline_name,
                           const Measure& baseline, double target) {
    const Rounds rounds(settings.rounds, {ours("ci8"), baseline, ours("ci4")});
    report({device + name, "Msample/s", rounds.rate(0), baseline_name, rounds.rate(1),
            rounds.ratio(0, 1), target});
    report({"  from 4 bits", "Msample/s", rounds.rate(2), baseline_name, rounds.rate(1),
            rounds.ratio(2, 1)});
  };

  // cuBLAS has no batched cherk, and the whole matrix is twice the work.
  const bool is_whole = space == Space::cuda;
  static constexpr Index nintegrated = 8 * ArrayJob::nframe;
  const auto correlator = [&](DType dtype) {
    return job.block(dtype, nintegrated,
                     [](BlockChainer& chain) { chain.blocks.correlate({nintegrated}); });
  };
  compare(fmt::format("correlator, {} inputs", 2 * job.nstation()), correlator,
          is_whole ? "convert, cgemm" : "convert, cherk",
          job.blas(2 * job.nstation(), std::nullopt), is_whole ? 2.4 : 1.2);

  for (const Index nbeam : {job.nstation() / 4, Index{8}}) {
    const Array weights = unpack(
        random_bytes("ci8", {nbeam, job.nchan(), job.nstation(), 2}, Space::system), {"cf32"});
    const auto beamformer = [&](DType dtype) {
      return job.block(dtype, 1, [&](BlockChainer& chain) { chain.blocks.beamform({weights}); });
    };
    compare(fmt::format("beamformer, {} x {} beams", job.nstation(), nbeam), beamformer,
            "convert, cgemm", job.blas(job.nstation(), nbeam), 1);
  }
}

}  // namespace bifrost::bench
