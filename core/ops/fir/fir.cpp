#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/fir/fir.hpp>
#include <bifrost/core/ops/fir/taps.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/plan/workplace.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost {
namespace {

using detail::fail;

Index checked_decim(Index decim) {
  if (decim < 1 || decim > 1 << 24) fail("decim is {}, but must be from 1 to {}", decim, 1 << 24);
  return decim;
}

void filter_in_tiles(const detail::Taps& taps, const ArrayView& in, Index decim,
                     const ArrayView& out) {
  constexpr Index tile_size = 1 << 14;
  if (out.size() == 0) return;
  const Shape origin = Shape::filled(in.rank(), 0);
  if (detail::on_gpu(out.space())) return taps.apply(in, decim, origin, out);
  const Index nframe = out.shape()[0];
  const Index frame_size = out.size() / nframe;
  const Index step =
      std::max({Index{1}, tile_size / (frame_size * decim), 4 * taps.ntap() / decim});
  const Index length = in.rank() > 1 ? in.shape()[1] : 1;
  const Index width = std::clamp<Index>(
      std::max<Index>(64, tile_size / (step * decim)) * length / frame_size, 1, length);
  const Index nacross = detail::divide_up(length, width);
  WorkerPool::shared().run(detail::divide_up(nframe, step) * nacross, [&](Index task) {
    const Index first = task / nacross * step;
    Box box = Box::whole(out.shape()).with(0, first, std::min(step, nframe - first));
    if (const Index left = task % nacross * width; nacross > 1)
      box = box.with(1, left, std::min(width, length - left));
    taps.apply(in.window(box.with(0, first * decim, (box.extent[0] - 1) * decim + taps.ntap())),
               decim, box.begin, out.window(box));
  });
}

}  // namespace

int detail::time_axis_of(const Header& header) {
  if (header.axes.empty()) fail("a single number has no time axis");
  return std::max(0, Form::of_memory(header.dtype, header.shape()).frame_axis());
}

void extend(Plan& plan, const FirOptions& options) {
  Header& header = plan.header();
  const int axis = detail::time_axis_of(header);
  const Index decim = checked_decim(options.decim);
  const Shape frames = header.shape().permuted(
      detail::with_slowest(detail::natural_order(header.shape().rank()), axis));
  const Array coeffs(detail::fitted_coeffs(detail::checked_coeffs(options.coeffs), frames));
  Axis& times = header.axes[axis];
  if (times.scale) times.scale->step *= decim;
  if (times.length != streamed) times.length = detail::divide_up(times.length, decim);

  header.dtype = header.dtype.as_floating();
  plan.add_stage(detail::tap_stage(
      {axis, coeffs, decim, coeffs.shape()[0] - 1, header.dtype.with_nbit(64), header.dtype}));
}

Fir::Fir(const ArrayView& coeffs, Index decim)
    : coeffs_(detail::checked_coeffs(coeffs)), decim_(checked_decim(decim)) {}

void Fir::set_coeffs(const ArrayView& coeffs, bool keep_state) {
  const Index before = coeffs_.shape()[0];
  coeffs_ = detail::checked_coeffs(coeffs);
  if (!keep_state || coeffs_.shape()[0] != before) reset_state();
}

void Fir::operator()(const ArrayView& in, const ArrayView& out) {
  if (in.rank() == 0) fail("a single number has no time axis");
  const Index nframe = in.shape()[0];
  if (nframe % decim_ != 0) fail("decim is {}, which does not divide {} frames", decim_, nframe);
  const DType working = DType("f64").with_complex(in.dtype().is_complex());
  Shape shape = in.shape();
  shape[0] /= decim_;
  if (out.shape() != shape || (out.dtype() != working && out.dtype() != working.with_nbit(32))) {
    fail("the output is {} {}, but must be {} or {} {}", out.dtype().name(),
         out.shape().to_string(), working.with_nbit(32).name(), working.name(), shape.to_string());
  }
  const ArrayView coeffs = detail::fitted_coeffs(coeffs_, in.shape());
  if (in.size() == 0) return;

  detail::Workplace place(out);
  const ArrayView frames = place.input(in);
  const Index npast = coeffs.shape()[0] - 1;
  shape[0] = npast;
  if (history_.rank() == 0) history_ = Array(working, shape, place.space());
  if (history_.shape() != shape || history_.dtype() != working)
    fail("the input is {} {}, unlike the last: reset the state first", in.dtype().name(),
         in.shape().to_string());
  const detail::Taps taps(coeffs, working, in.shape(), detail::natural_order(in.rank()),
                          place.space());

  // Only the first results reach into the past.
  const Index nearly = std::min(nframe, detail::round_up(npast, decim_));
  Scratch scratch(place.space());
  shape[0] = npast + nearly;
  const ArrayView joined = scratch.array(working, shape);
  if (npast > 0) {
    detail::strided_copy(history_, joined.slice(0, 0, npast));
    detail::convert(frames.slice(0, 0, nearly), joined.slice(0, npast, shape[0]));
    filter_in_tiles(taps, joined, decim_, place.output().slice(0, 0, nearly / decim_));
  }
  if (nearly < nframe)
    filter_in_tiles(taps, frames.slice(0, nearly - npast, nframe), decim_,
                    place.output().slice(0, nearly / decim_, nframe / decim_));
  if (npast > 0) {
    const ArrayView latest = nearly < nframe ? frames : joined;
    if (history_.space() != place.space())
      history_ = Array(working, history_.shape(), place.space());
    detail::convert(latest.slice(0, latest.shape()[0] - npast, latest.shape()[0]), history_);
  }
  place.finish();
}

}  // namespace bifrost
