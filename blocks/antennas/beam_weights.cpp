#include <bifrost/blocks/antennas/beam_weights.hpp>
#include <bifrost/blocks/dsp/array_parameters.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/grid/imager.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <numeric>

namespace bifrost::detail {

BeamWeights::BeamWeights(const BeamformOptions& options, const Header& inputs)
    : azel_(options.azel), radec_(options.radec), nstation_(inputs.axes[2].length) {
  if (!is_steered() && !is_given(options.weights))
    fail("give weights, or antennas and directions (azel or radec)");
  if (is_steered() && options.antennas.positions.empty()) fail("directions need antennas");
  for (const AzEl& direction : azel_) check_angles(direction);
  for (const RaDec& direction : radec_) check_angles(direction);
  if (!options.antennas.positions.empty()) observatory_ = Observatory(options, inputs, nstation_);
  fit(options.weights, inputs);
  if (is_steered()) channels_ = ChannelCentres(inputs, "steering");
  if (radec_.empty()) return;
  observatory_.site("radec");
  times_ = times_of(inputs, "radec");
  require_dates(times_, "radec");
  period_nframe_ = observatory_.steady_nframe(channels_.highest_hz(), times_.step.to_double());
}

void BeamWeights::fit(const Array& weights, const Header& inputs) {
  const std::vector<double> ones(nstation_, 1);
  const Array numbers = concerning("weights", [&] {
    return finite_numbers(is_given(weights) ? ArrayView(weights)
                                            : ArrayView(ones.data(), "f64", {nstation_}));
  });
  Shape shape = numbers.shape();
  if (shape.rank() == 1) shape.insert(0, 1);
  if (shape.rank() == 2) shape.push_back(1);
  if (shape.rank() == 3) shape.insert(1, 1);
  nbeam_ = is_steered() ? std::ssize(azel_) + std::ssize(radec_) : shape[0];
  const Shape full = inputs.shape(nbeam_);
  if (shape.rank() != 4 || shape[2] != nstation_ ||
      !broadcast_to(numbers.reinterpreted(numbers.dtype(), shape), full)) {
    fail("the weights are {0}, but {1} needs [{2}, {4}], [{2}, {4}, {5}] or [{2}, {3}, {4}, {5}]",
         numbers.shape().to_string(), inputs.summary(),
         is_steered() ? std::to_string(nbeam_) : "nbeam", full[1], full[2], full[3]);
  }
  given_ = Array("cf64", shape);
  const std::span values = given_.values<std::complex<double>>();
  if (numbers.dtype().is_complex()) {
    std::ranges::copy(numbers.values<std::complex<double>>(), values.begin());
  } else {
    std::ranges::copy(numbers.values<double>(), values.begin());
  }
  power_before_.assign(shape[0] * (nstation_ + 1), 0);
  for (Index i = 0; i < given_.size(); ++i)
    power_before_[i / given_.strides()[0] * (nstation_ + 1) + i / shape[3] % nstation_ + 1] +=
        std::norm(values[i]);
  for (auto row = power_before_.begin(); row != power_before_.end(); row += nstation_ + 1)
    std::partial_sum(row, row + nstation_ + 1, row);
}

Shape BeamWeights::shape() const {
  return {std::max(given_.shape()[1], channels_.count), given_.shape()[3], nstation_, nbeam_};
}

std::vector<Vector3> BeamWeights::directions(Index period) const {
  std::vector<Vector3> all(azel_.size());
  std::ranges::transform(azel_, all.begin(), direction_of);
  if (radec_.empty()) return all;
  const LocalSky sky = observatory_.sky_at(times_.at(period * period_nframe_ + period_nframe_ / 2));
  for (const RaDec& position : radec_) all.push_back(sky.direction_of(position));
  return all;
}

Array BeamWeights::in_period(Index period, WorkerPool& pool) const {
  const Shape lengths = shape();
  const Array weights("cf32", lengths);
  const ArrayView given = *broadcast_to(given_.transposed({1, 3, 2, 0}), lengths);
  const std::vector<Vector3> towards = directions(period);
  pool.run(nstation_, [&](Index station) {
    // From one channel to the next, a phase turns by a fixed step.
    std::vector<std::complex<double>> phases(nbeam_, 1);
    std::vector<std::complex<double>> steps(nbeam_, 1);
    for (std::size_t beam = 0; beam < towards.size(); ++beam) {
      const double rad_per_hz = -2 * std::numbers::pi *
                                dot(observatory_.positions()[station], towards[beam]) /
                                speed_of_light;
      phases[beam] = std::polar(1.0, rad_per_hz * channels_.signed_hz(0));
      steps[beam] = std::polar(1.0, rad_per_hz * channels_.sideband * channels_.step_hz);
    }
    for (Index channel = 0; channel < lengths[0]; ++channel) {
      for (Index pol = 0; pol < lengths[1]; ++pol) {
        const Shape first{channel, pol, station, 0};
        const auto* factors =
            pointer_to<std::complex<double>>(given) + offset_of(first, given.strides());
        auto* row = pointer_to<std::complex<float>>(weights) + offset_of(first, weights.strides());
        for (Index beam = 0; beam < nbeam_; ++beam)
          row[beam] = std::complex<float>(factors[beam * given.strides()[3]] * phases[beam]);
      }
      std::ranges::transform(phases, steps, phases.begin(), std::multiplies());
    }
  });
  return weights;
}

void BeamWeights::map_gap(const Gap& gap, std::vector<Gap>& gaps) const {
  const Index nrow = given_.shape()[0];
  double before = 0;
  for (Index row = 0; row < nrow; ++row) {
    const double* power = &power_before_[row * (nstation_ + 1)];
    const double lost = power[gap.box.end(2)] - power[gap.box.begin[2]];
    const double missing = lost > 0 ? gap.missing * (lost / power[nstation_]) : 0;
    if (missing > 0 && std::abs(missing - before) < 1e-6 * missing &&
        (missing == 1) == (before == 1)) {
      ++gaps.back().box.extent[2];
      continue;
    }
    if (missing > 0) gaps.push_back({gap.box.with(2, row, nrow == 1 ? nbeam_ : 1), missing});
    before = missing;
  }
}

}  // namespace bifrost::detail
