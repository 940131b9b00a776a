#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/delay/delay_sums.hpp>
#include <bifrost/core/ops/delay/fdmt.hpp>
#include <cmath>

namespace bifrost {

struct Fdmt::State {
  FdmtPlanOptions options;
  detail::SumGraph graph;
  std::optional<detail::DelaySums> sums{};
  /// Row r of the stream, which is r samples late, and room for that much more.
  Array late{};
  int gpu = 0;

  void check(const ArrayView& in, const ArrayView& out) const {
    const int rank = in.rank();
    if (rank < 2 || in.shape()[rank - 2] != options.nchan || in.dtype().is_complex()) {
      detail::fail("the input is {} {}, but must be real, with the shape [..., {}, time]",
                   in.dtype().name(), in.shape().to_string(), options.nchan);
    }
    Shape expected = in.shape();
    expected[rank - 2] = options.max_delay;
    if (out.dtype() != DType("f32") || out.shape() != expected) {
      detail::fail("the output is {} {}, but must be f32 {}", out.dtype().name(),
                   out.shape().to_string(), expected.to_string());
    }
    if (!out.is_writable()) detail::fail("the output is read-only");
    if (reaches_gpu(in.space()) != reaches_gpu(out.space())) {
      detail::fail("the input is in {} memory and the output in {}: copy one to the other's space",
                   to_string(in.space()), to_string(out.space()));
    }
  }

  void prepare(Space space, Index ntime) {
    const Shape shape{options.max_delay, ntime + options.max_delay};
    if (sums && late.shape() == shape && late.space() == space && gpu == current_gpu()) return;
    sums.reset();
    late = Array("f32", shape, space);
    gpu = current_gpu();
    sums.emplace(std::make_shared<const detail::DelayPlan>(graph, space,
                                                           detail::DelayPlan::chunk_for(ntime)));
  }

  // What the last call left in the sums reaches only the columns that the skew hides.
  void transform(const ArrayView& in, const ArrayView& out) {
    if (in.rank() > 2) {
      const auto entry = [](const ArrayView& array, Index i) {
        return *array.slice(0, i, i + 1).merged(0);
      };
      for (Index i = 0; i < in.shape()[0]; ++i) transform(entry(in, i), entry(out, i));
      return;
    }
    const Index ntime = in.shape()[1];
    const ArrayView skewed = late.restrided(out.shape(), {late.strides()[0] + 1, 1});
    const Index first_kept = std::max<Index>(0, ntime - options.max_delay);
    detail::strided_copy(out.slice(1, first_kept, ntime), skewed.slice(1, first_kept, ntime));
    sums->push(in, late.slice(1, 0, ntime), WorkerPool::shared());
    detail::strided_copy(skewed, out);
  }
};

Fdmt::Fdmt(const FdmtPlanOptions& options) {
  constexpr Index most_rows = 1 << 17;
  if (options.nchan < 2 || options.nchan > 1 << 24)
    detail::fail("nchan is {}, but must be from 2 to 2^24", options.nchan);
  if (options.max_delay < 1 || options.max_delay > most_rows)
    detail::fail("max_delay is {}, but must be from 1 to {}", options.max_delay, most_rows);
  const double last =
      options.first_freq + static_cast<double>(options.nchan - 1) * options.freq_step;
  const double sweep =
      std::pow(options.first_freq, options.exponent) - std::pow(last, options.exponent);
  if (!(options.first_freq > 0 && last > 0 && std::isnormal(sweep))) {
    detail::fail("channels from {} to {} with the exponent {} give no sweep", options.first_freq,
                 last, options.exponent);
  }
  state_ = std::make_unique<State>(State{options, detail::fdmt_graph({options.nchan,
                                                                      options.first_freq,
                                                                      options.freq_step,
                                                                      {0, options.max_delay},
                                                                      options.exponent})});
}

Fdmt::Fdmt(Fdmt&&) noexcept = default;
Fdmt& Fdmt::operator=(Fdmt&&) noexcept = default;
Fdmt::~Fdmt() = default;

void Fdmt::operator()(const ArrayView& in, const ArrayView& out, bool negative_delays) {
  state_->check(in, out);
  if (in.size() == 0) return;
  const detail::cuda::OnGpu owner(detail::gpu_for(in));
  const bool on_gpu = reaches_gpu(in.space()) && detail::needs_driver(in.space());
  const int time = in.rank() - 1;
  const auto as_seen = [&](const ArrayView& array) {
    const ArrayView placed = on_gpu ? detail::for_kernels(array) : array;
    return negative_delays ? placed.reversed(time) : placed;
  };
  state_->prepare(on_gpu ? Space::cuda : Space::system, in.shape()[time]);
  state_->transform(as_seen(in), as_seen(out));
  if (in.space() == Space::cuda_managed || out.space() == Space::cuda_managed) synchronize();
}

}  // namespace bifrost
