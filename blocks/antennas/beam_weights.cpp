#include <bifrost/blocks/antennas/beam_weights.hpp>
#include <bifrost/blocks/dsp/array_parameters.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/grid/imager.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost::detail {
namespace {

bool are_alike(double share, double other) {
  return std::abs(share - other) <= 0.01 * std::min(share, 1 - share);
}

}  // namespace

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
  power_before_.reserve(given_.size() / nstation_ * (nstation_ + 1));
  for (Index row = 0; row < shape[0] * shape[1]; ++row) {
    for (Index pol = 0; pol < shape[3]; ++pol) {
      power_before_.push_back(0);
      for (Index station = 0; station < nstation_; ++station)
        power_before_.push_back(power_before_.back() +
                                std::norm(values[(row * nstation_ + station) * shape[3] + pol]));
    }
  }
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

// A gap for each channel of each lost packet would be too many, so shares within 1% are joined.
std::vector<BeamWeights::Run> BeamWeights::runs_of(const Box& lost, Index beam, Index pol) const {
  const Shape& shape = given_.shape();
  const Index step = shape[1] == 1 ? lost.extent[1] : 1;
  std::vector<Run> runs;
  for (Index channel = lost.begin[1]; channel < lost.end(1); channel += step) {
    const double* power =
        &power_before_[((beam * shape[1] + channel % shape[1]) * shape[3] + pol) * (nstation_ + 1)];
    const double part = power[lost.end(2)] - power[lost.begin[2]];
    const double share = part > 0 ? part / power[nstation_] : 0;
    if (runs.empty() || !are_alike(runs.back().share, share))
      runs.push_back({{channel, channel}, share});
    runs.back().channels.end += step;
  }
  return runs;
}

void BeamWeights::map_gap(const Gap& gap, std::vector<Gap>& gaps) const {
  const Shape& shape = given_.shape();
  const Index pol_step = shape[3] == 1 ? gap.box.extent[3] : 1;
  for (Index pol = gap.box.begin[3]; pol < gap.box.end(3); pol += pol_step) {
    std::vector<Run> held;
    Index first_beam = 0;
    const auto give_held = [&](Index end_beam) {
      for (const auto& [channels, share] : held) {
        if (share == 0) continue;
        gaps.push_back({gap.box.with(1, channels.begin, channels.size())
                            .with(2, first_beam, end_beam - first_beam)
                            .with(3, pol, pol_step),
                        gap.missing * share});
      }
      first_beam = end_beam;
    };
    for (Index beam = 0; beam < shape[0]; ++beam) {
      std::vector<Run> runs = runs_of(gap.box, beam, pol % shape[3]);
      if (std::ranges::equal(held, runs, [](const Run& a, const Run& b) {
            return a.channels == b.channels && are_alike(a.share, b.share);
          }))
        continue;
      give_held(beam);
      held = std::move(runs);
    }
    give_held(nbeam_);
  }
}

}  // namespace bifrost::detail
