#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/chain.hpp>
#include <bifrost/core/ops/plan/memory_source.hpp>

namespace bifrost {
namespace {

struct Addresses {
  std::uintptr_t first;
  std::uintptr_t last;
};

Addresses addresses_of(const ArrayView& array) {
  Index low = 0;
  Index high = 1;
  for (int axis = 0; axis < array.rank(); ++axis) {
    (array.strides()[axis] < 0 ? low : high) += (array.shape()[axis] - 1) * array.strides()[axis];
  }
  const auto start = reinterpret_cast<std::uintptr_t>(array.data());
  const int nbit = array.dtype().element_nbit();
  return {start + ((array.bit_offset() + low * nbit) >> 3),
          start + ((array.bit_offset() + high * nbit - 1) >> 3)};
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  const Addresses first = addresses_of(a);
  const Addresses second = addresses_of(b);
  return first.first <= second.last && second.first <= first.last;
}

void require_layout(std::string_view role, const ArrayView& array, const Header& header) {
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
        source(detail::Form::of_memory(input.dtype, input.shape())),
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
  const Array private_copy = may_overlap(in, out) ? Array(in) : Array();
  state_->source.show(private_copy.data() != nullptr ? private_copy : in);
  state_->chain.compute(Box::whole(out.shape()), out, WorkerPool::shared());
}

Array Operation::operator()(const ArrayView& in) const {
  Array out(state_->output.dtype, state_->output.shape(), in.space());
  (*this)(in, out);
  return out;
}

}  // namespace bifrost
