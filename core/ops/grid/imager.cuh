#pragma once

#include <bifrost/core/ops/grid/romein.cuh>

namespace bifrost::detail::gpu {

/// The cells that a visibility is spread over on each axis, and the places between two cells for
/// which the table has their weights.
constexpr int spread_side = 6;
constexpr int spread_nplace = 2048;

/// For each place, the weights of the cells twice each, to suit complex values, and then zeros.
constexpr int spread_pitch = 16;

struct Baseline {
  int i;
  int j;
  /// For each hertz: cells of the grid, planes, and turns of phase.
  double x;
  double y;
  double plane;
  double turns;
};

/// One image. The grid is [plane, size, size].
struct ImagerArguments {
  const Baseline* baselines;
  Offset nbaseline;
  const Pair<float>* matrices;
  Offset ninput;
  Offset npol;
  Offset stokes;
  Offset nchan;
  double first_hz;
  double step_hz;
  /// [baseline, channel], on a GPU.
  Pair<float>* values;

  const float* weights;
  Pair<float>* grid;
  Offset size;
  Offset nplane;
  /// Where a baseline with no height lies.
  double first_plane;

  /// For each pixel: the factor of the first plane, and from one plane to the next.
  const Pair<float>* factors;
  float* image;
  Offset npix;
  /// Of the two products that make the Stokes parameter.
  float first_scale;
  float second_scale;
};

/// A visibility, turned to the middle of the depths that the image spans.
BIFROST_SHARED Pair<float> turned_value(const ImagerArguments& job, const Baseline& baseline,
                                        Offset channel) {
  const Pair<float> value =
      stokes_entry(job.matrices + channel * job.ninput * job.ninput, job.ninput, job.npol,
                   baseline.i, baseline.j, job.stokes, job.first_scale, job.second_scale);
  const double turns = baseline.turns * (job.first_hz + static_cast<double>(channel) * job.step_hz);
  if (turns == 0) return value;
  const float angle = 6.2831853F * static_cast<float>(turns - rint(turns));
  const float c = cosf(angle);
  const float s = sinf(angle);
  return {value.re * c + value.im * s, value.im * c - value.re * s};
}

struct Spread {
  int corner;
  const float* weights;
};

/// `position` is at least 2.
BIFROST_SHARED Spread spread_at(const float* table, double position) {
  const auto place = static_cast<Offset>(position * spread_nplace);
  return {static_cast<int>(place / spread_nplace) - (spread_side / 2 - 1),
          table + place % spread_nplace * spread_pitch};
}

struct Patch {
  Spread x;
  Spread y;
  Spread plane;
};

BIFROST_SHARED Patch patch_of(const ImagerArguments& job, const Baseline& baseline,
                              Offset channel) {
  const double hz = job.first_hz + static_cast<double>(channel) * job.step_hz;
  const double middle = static_cast<double>(job.size) / 2;
  return {spread_at(job.weights, middle + baseline.x * hz),
          spread_at(job.weights, middle + baseline.y * hz),
          spread_at(job.weights, job.first_plane + baseline.plane * hz)};
}

/// From the transformed planes.
BIFROST_SHARED float pixel_of(const ImagerArguments& job, Offset y, Offset x) {
  const auto bin = [&](Offset pixel) { return (pixel - job.npix / 2 + job.size) % job.size; };
  const Pair<float> factor = job.factors[2 * (y * job.npix + x)];
  const Pair<float> step = job.factors[2 * (y * job.npix + x) + 1];
  Pair<float> sum{0, 0};
  for (Offset plane = job.nplane - 1; plane >= 0; --plane) {
    const Pair<float> cell = job.grid[(plane * job.size + bin(y)) * job.size + bin(x)];
    sum = {sum.re * step.re - sum.im * step.im + cell.re,
           sum.re * step.im + sum.im * step.re + cell.im};
  }
  return sum.re * factor.re - sum.im * factor.im;
}

}  // namespace bifrost::detail::gpu
