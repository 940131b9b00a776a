#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/fir/taps.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

/// It keeps no state: it asks again for the frames that two results share.
class TapStage final : public Stage {
 public:
  explicit TapStage(TapSettings settings)
      : settings_(std::move(settings)),
        axis_(settings_.time_axis),
        ntap_(settings_.coeffs.shape()[0]) {}

  void prepare(const Resources& /*resources*/, Index /*nframe*/) override {
    const Form& input = upstream().form();
    Shape order = input.order;
    for (Index& axis : order) axis = inverse_order(time_first_)[static_cast<int>(axis)];
    taps_ = Taps(settings_.coeffs, settings_.working_type, input.shape.permuted(time_first_), order,
                 input.space);
  }

  void produce(const Box& box, const ArrayView& out) const override {
    const Range wanted = reach_of({box.begin[axis_], box.end(axis_)});
    const Index nzero = std::max<Index>(0, -wanted.begin);
    const Box present = box.with(axis_, wanted.begin + nzero, wanted.size() - nzero);
    Scratch scratch(form().space);
    ArrayView in = upstream().fetch(present, scratch);
    on_own_account([&] {
      if (nzero > 0) {
        const ArrayView padded = scratch.array(
            in.dtype(), present.with(axis_, 0, wanted.size()).extent, upstream().form().order);
        fill_zero(padded);
        strided_copy(std::exchange(in, padded), padded.slice(axis_, nzero, wanted.size()));
      }
      taps_.apply(in.transposed(time_first_), settings_.decim, box.begin.permuted(time_first_),
                  out.transposed(time_first_));
    });
  }

  Index most_input_frames(Index nframe) const override { return reach_of({0, nframe}).size(); }

  Index output_nframe(Index nframe) const override {
    const Index spare = nframe + settings_.lead - ntap_;
    return spare < 0 ? 0 : spare / settings_.decim + 1;
  }

  void map_gap(const Gap& gap, std::vector<Gap>& gaps) const override {
    const Range lost{gap.box.begin[axis_], gap.box.end(axis_)};
    const Index end = divide_up(lost.end + settings_.lead, settings_.decim);
    for (Index frame = output_nframe(lost.begin); frame < end;) {
      const Range reach = reach_of({frame, frame + 1});
      const Index nlost = std::min(reach.end, lost.end) - std::max(reach.begin, lost.begin);
      const Index count = nlost == ntap_ ? output_nframe(lost.end) - frame : 1;
      gaps.push_back({gap.box.with(axis_, frame, count),
                      gap.missing * (static_cast<double>(nlost) / static_cast<double>(ntap_))});
      frame += count;
    }
  }

 private:
  Form configure(const Form& input) override {
    time_first_ = with_slowest(natural_order(input.shape.rank()), axis_);
    Form form = input;
    form.dtype = settings_.output_type;
    form.coarsen(axis_, settings_.decim);
    if (input.shape[axis_] != streamed) form.shape[axis_] = output_nframe(input.shape[axis_]);
    // A shorter tile would ask for more frames again than it makes.
    form.grain[axis_] = round_up(std::max<Index>(1, ntap_ / settings_.decim), form.grain[axis_]);
    const auto decim = static_cast<double>(settings_.decim);
    const double working_nbyte =
        settings_.working_type == form.dtype ? 0 : settings_.working_type.element_nbit() / 8.0;
    form.footprint = (input.footprint + working_nbyte) * decim + form.element_nbyte();
    form.work = input.work * decim + form.element_nbyte() * static_cast<double>(ntap_);
    if (settings_.fastest_axis >= 0) form.order = with_fastest(form.order, settings_.fastest_axis);
    return form;
  }

  /// It may begin before the stream does.
  Range reach_of(Range frames) const {
    return {frames.begin * settings_.decim - settings_.lead,
            (frames.end - 1) * settings_.decim - settings_.lead + ntap_};
  }

  Range input_frames(Range frames) const override {
    const Range reach = reach_of(frames);
    return frames.size() > 0 ? Range{std::max<Index>(0, reach.begin), reach.end} : Range{};
  }

  TapSettings settings_;
  int axis_;
  Index ntap_;
  Shape time_first_;
  Taps taps_;
};

}  // namespace

std::unique_ptr<Stage> tap_stage(TapSettings settings) {
  return std::make_unique<TapStage>(std::move(settings));
}

}  // namespace bifrost::detail
