#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/queue.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/chain.hpp>
#include <bifrost/core/ops/plan/memory_source.hpp>

namespace bifrost {
namespace {

void require_layout(std::string_view role, const ArrayView& array, const Header& header) {
  if (array.data() == nullptr && array.size() > 0) detail::fail("the {} has no memory", role);
  if (array.dtype() != header.dtype || array.shape() != header.shape()) {
    detail::fail("the {} is {} {}, but must be {} {}", role, array.dtype().name(),
                 array.shape().to_string(), header.dtype.name(), header.shape().to_string());
  }
}

}  // namespace

struct Operation::State {
  Header input;
  Header output;
  detail::MemorySource source;
  detail::Chain chain;

  explicit State(Plan plan)
      : input(plan.input()),
        output(plan.header()),
        source(detail::Form::of_memory(input.dtype, input.shape(), plan.space())),
        chain(source) {
    chain.append(std::move(plan));
    if (input.shape().product() > 0) chain.prepare({.rewrite = true});
  }
};

Operation::Operation(Plan plan) {
  if (std::ranges::count(plan.input().shape(), streamed) > 0) {
    detail::fail("an operation on arrays needs every length, but got {}", plan.input().summary());
  }
  state_ = std::make_unique<State>(std::move(plan));
}

Operation::Operation(Operation&&) noexcept = default;
Operation& Operation::operator=(Operation&&) noexcept = default;
Operation::~Operation() = default;

void Operation::operator()(const ArrayView& in, const ArrayView& out) const {
  require_layout("input", in, state_->input);
  require_layout("output", out, state_->output);
  if (!out.is_writable()) detail::fail("the output is read-only");
  if (in.size() == 0) return detail::fill_zero(out);
  if (out.size() == 0) return;
  const detail::cuda::OnGpu owner(detail::gpu_for(detail::on_gpu(in.space()) ? in : out));
  const bool works_on_gpu = state_->source.form().on_gpu();
  const auto as_seen = [&](const ArrayView& array) {
    return works_on_gpu && reaches_gpu(array.space()) ? detail::for_kernels(array) : array;
  };
  Array private_copy;
  if (detail::on_gpu(as_seen(in).space()) != works_on_gpu || detail::may_overlap(in, out)) {
    private_copy = Array(in.dtype(), in.shape(), works_on_gpu ? Space::cuda : Space::system);
    detail::strided_copy(as_seen(in), private_copy);
  }
  state_->source.show(private_copy.data() != nullptr ? private_copy : as_seen(in));
  state_->chain.compute(Box::whole(out.shape()), as_seen(out), WorkerPool::shared());
  const bool used_gpu = works_on_gpu || detail::on_gpu(out.space());
  if (used_gpu && (in.space() != Space::cuda || out.space() != Space::cuda)) synchronize();
}

Array Operation::operator()(const ArrayView& in) const {
  const detail::cuda::OnGpu owner(detail::gpu_for(in));
  Array out(state_->output.dtype, state_->output.shape(), in.space());
  (*this)(in, out);
  return out;
}

}  // namespace bifrost
