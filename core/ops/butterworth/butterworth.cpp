#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/butterworth/design.hpp>
#include <bifrost/core/ops/plan/kernel_stage.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>
#include <ranges>

namespace bifrost {
namespace detail {
namespace {

class ZeroPhaseStage final : public KernelStage {
 public:
  ZeroPhaseStage(DType dtype, WholeAxis axis, Sections sections, const gpu::SectionArguments& how)
      : KernelStage(dtype, {axis}), sections_(std::move(sections)), how_(how) {}

 private:
  int axis() const { return whole_axes().front().axis; }

  Form configure(const Form& input) override {
    Form form = KernelStage::configure(input);
    form.footprint += 8 * form.dtype.ncomponent();
    form.work += 16 * static_cast<double>(sections_.size());
    // The lines of a tile are the lanes of the vectors.
    constexpr Index wanted_nline = 16;
    for (const Index other : std::views::reverse(form.order)) {
      const int across = static_cast<int>(other);
      if (across == axis() || form.shape[across] == 1) continue;
      const Index most = form.shape[across] == streamed ? wanted_nline : form.shape[across];
      if (form.grain[across] == 1) form.grain[across] = std::min(most, wanted_nline);
      break;
    }
    return form;
  }

  void run(const ArrayView& in, const ArrayView& out, const Box& /*where*/) const override {
    filter_lines(in, out, axis(), sections_, how_);
  }

  Sections sections_;
  gpu::SectionArguments how_;
};

}  // namespace

Sections sections_for(const ButterworthOptions& options, const Axis& axis) {
  const std::vector<std::string> types{"lowpass", "highpass", "bandpass", "bandstop"};
  if (std::ranges::count(types, options.type) == 0)
    fail("there is no type '{}'{}", options.type, suggestion(options.type, types));
  if (options.order < 1 || options.order > gpu::most_sections)
    fail("the order is {}, but must be from 1 to {}", options.order, gpu::most_sections);
  const bool is_band = options.type.starts_with("band");
  if (options.freq.size() != (is_band ? 2 : 1) || (is_band && !(options.freq[0] < options.freq[1])))
    fail("freq must be {} for a {}", is_band ? "two rising numbers" : "one number", options.type);
  const double rate = rate_along(axis, options.sample_rate);
  std::vector<double> corners;
  for (const double corner : options.freq) {
    check_frequency("freq", corner, rate, true);
    corners.push_back(corner / rate);
  }
  return design_butterworth(options.type, options.order, corners);
}

gpu::SectionArguments padding_for(const ButterworthOptions& options, const Axis& axis) {
  const std::vector<std::string> kinds{"even", "odd", "constant", "none"};
  const std::string& kind = options.padding;
  if (std::ranges::count(kinds, kind) == 0)
    fail("there is no padding '{}'{}", kind, suggestion(kind, kinds));
  gpu::SectionArguments how{};
  how.npad = kind == "none" ? 0 : 3 * (options.order * std::ssize(options.freq) + 1);
  how.mirror = kind == "even" ? 1 : kind == "odd" ? -1 : 0;
  how.edge = 1 - how.mirror;
  if (axis.length <= how.npad) {
    fail("the axis has {} samples, but must have more than the {} that extend each end",
         axis.length, how.npad);
  }
  return how;
}

}  // namespace detail

void extend(Plan& plan, const ButterworthOptions& options) {
  if (!options.axis) detail::fail("the filter needs an axis");
  Header& header = plan.header();
  const int position = header.index_of(*options.axis);
  const Axis& axis = header.axes[position];
  if (axis.length == streamed)
    detail::fail("'{}' has no end to run backwards from: split it, or give no axis", axis.label);
  detail::Sections sections = detail::sections_for(options, axis);
  header.dtype = header.dtype.as_floating();
  plan.add_stage(std::make_unique<detail::ZeroPhaseStage>(
      header.dtype, detail::WholeAxis{position, axis.length}, std::move(sections),
      detail::padding_for(options, axis)));
}

}  // namespace bifrost
