#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/plan.hpp>
#include <bifrost/core/ops/reshape/reshape.hpp>

namespace bifrost {
namespace {

Header describe(const ArrayView& array) {
  Header header{.dtype = array.dtype()};
  for (const Index length : array.shape()) header.axes.push_back({.length = length});
  return header;
}

}  // namespace

Plan::Plan(Header input, Space space) : input_(std::move(input)), header_(input_), space_(space) {}
Plan::Plan(const ArrayView& like) : Plan(describe(like), like.space()) {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

void Plan::add_stage(std::unique_ptr<detail::Stage> stage) { stages_.push_back(std::move(stage)); }

void Plan::add_kernel(Header output, const std::vector<AxisRef>& whole_axes, Kernel kernel) {
  if (output.axes.size() != header_.axes.size()) {
    detail::fail("a kernel cannot turn {} into {}: add or remove axes with a view",
                 header_.summary(), output.summary());
  }
  std::vector<detail::WholeAxis> whole;
  Shape expected = header_.shape();
  for (const int axis : detail::fixed_axes(header_, whole_axes)) {
    expected[axis] = std::max<Index>(0, output.axes[axis].length);
    whole.push_back({axis, expected[axis]});
  }
  if (expected != output.shape()) {
    detail::fail("a kernel cannot turn {} into {}: only its whole axes may change length",
                 header_.summary(), output.summary());
  }
  add_stage(detail::contiguous_kernel(output.dtype, std::move(whole),
                                      detail::on_host(std::move(kernel))));
  header_ = std::move(output);
}

void Plan::add_view(Header output) {
  for (auto& stage : detail::reshape_stages(header_, output)) add_stage(std::move(stage));
  header_ = std::move(output);
}

}  // namespace bifrost
