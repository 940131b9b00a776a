#include <bifrost/blocks/dsp/spectra.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/header/dispersion.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {

Spectra::Spectra(const Header& header)
    : header_(header), times_(times_of(header, "it")), time_axis_(header.frame_axis()) {
  for (int i = 0; i < std::ssize(header.axes); ++i) {
    const Axis& axis = header.axes[i];
    if (i == time_axis_) continue;
    const bool is_freq = axis.label == "freq" || is_frequency_unit(axis.unit);
    const bool has_channels = freq_axis_ >= 0 && nchan() > 1;
    if (axis.length > 1 && (is_time_unit(axis.unit) || (is_freq && has_channels))) {
      fail("{} has more than one axis of {}: use transpose and merge_axes to join them",
           header.summary(), is_freq ? "frequency" : "time");
    }
    if (is_freq && (freq_axis_ < 0 || axis.length > 1)) freq_axis_ = i;
  }
}

void Spectra::require_powers() const {
  if (header_.dtype.is_complex())
    fail("it needs powers, but {} holds voltages: use detect, or the spectrometer command",
         header_.summary());
  if (header_.dtype.element_nbit() < 8) fail("{} is packed: use unpack", header_.summary());
}

double Spectra::removed_dm() const {
  const Value& dm = find(header_.keys, "refdm");
  return dm.is_number() ? dm.as_number() : 0;
}

bool Spectra::has_band() const {
  if (freq_axis_ >= 0 && header_.axes[freq_axis_].scale) {
    return nchan() > 1 || header_.axes[freq_axis_].scale->offset > 0;
  }
  return nchan() == 1 && band_from_keys(header_).value_or(Scale{}).offset > 0;
}

SkyBand Spectra::band() const {
  if (!has_band()) fail("a DM needs the stream's frequencies, but {} has none", header_.summary());
  const Scale scale = freq_axis_ >= 0 && header_.axes[freq_axis_].scale
                          ? header_.axes[freq_axis_].scale_in("MHz")
                          : *band_from_keys(header_);
  const Value& own = find(header_.keys, "dispersion_constant");
  const SkyBand band{scale.offset.to_double(), scale.step.to_double(), nchan(),
                     own.is_number() ? own.as_number() : dispersion_constant};
  if (band.lowest_mhz() <= 0)
    fail("a DM needs a band above 0 MHz, but the lowest channel is at {} MHz", band.lowest_mhz());
  if (band.nchan > 1 && band.step_mhz == 0)
    fail("a DM needs a band, but all {} channels are at {} MHz", band.nchan, band.first_mhz);
  require_within("the dispersion constant", band.constant, 1e-6, 1e12);
  return band;
}

Shape Spectra::position_of(Index plane) const {
  Shape position = Shape::filled(static_cast<int>(header_.axes.size()), 0);
  for (int axis = position.rank() - 1; axis >= 0; --axis) {
    if (axis == time_axis_ || axis == freq_axis_) continue;
    position[axis] = plane % header_.axes[axis].length;
    plane /= header_.axes[axis].length;
  }
  return position;
}

ArrayView Spectra::plane(const ArrayView& data, Index number) const {
  const Shape position = position_of(number);
  Index offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis)
    offset += position[axis] * data.strides()[axis];
  return data.restrided(
      {data.shape()[time_axis_], freq_axis_ < 0 ? 1 : data.shape()[freq_axis_]},
      {data.strides()[time_axis_], freq_axis_ < 0 ? 1 : data.strides()[freq_axis_]}, offset);
}

std::vector<Gap> Spectra::gaps_in(std::span<const Gap> gaps, Index number, Range frames) const {
  const Shape position = position_of(number);
  std::vector<Gap> found;
  for (const Gap& gap : gaps) {
    bool touches = true;
    for (int axis = 0; axis < position.rank(); ++axis) {
      if (axis == time_axis_ || axis == freq_axis_) continue;
      touches =
          touches && gap.box.begin[axis] <= position[axis] && position[axis] < gap.box.end(axis);
    }
    const Box box{
        {gap.box.begin[time_axis_] - frames.begin, freq_axis_ < 0 ? 0 : gap.box.begin[freq_axis_]},
        {gap.box.extent[time_axis_], freq_axis_ < 0 ? 1 : gap.box.extent[freq_axis_]}};
    if (touches) append_gap(found, {box, gap.missing}, 0, {0, frames.size()});
  }
  return found;
}

Gap Spectra::placed(const Gap& gap, Index number, Index first_frame) const {
  const Shape position = position_of(number);
  const Box box = Box{position, Shape::filled(position.rank(), 1)}.with(
      time_axis_, first_frame + gap.box.begin[0], gap.box.extent[0]);
  return {freq_axis_ < 0 ? box : box.with(freq_axis_, gap.box.begin[1], gap.box.extent[1]),
          gap.missing};
}

void spread_gap(const Gap& gap, int time_axis, Index reach, std::vector<Gap>& gaps) {
  const Index begin = gap.box.begin[time_axis];
  const Index count = gap.box.extent[time_axis];
  const auto add = [&](Index first, Index length, double share) {
    if (length > 0) gaps.push_back({gap.box.with(time_axis, first, length), gap.missing * share});
  };
  if (count < reach)
    return add(begin - reach, count + reach,
               static_cast<double>(count) / static_cast<double>(count + reach));
  add(begin - reach, reach, 0.5);
  add(begin, count - reach, 1);
  add(begin + count - reach, reach, 0.5);
}

void flag_within(std::span<const Gap> gaps, WriteGulp& out) {
  std::vector<Gap> inside;
  for (const Gap& gap : gaps) {
    append_gap(inside, gap, out.header().frame_axis(),
               {out.first_frame(), out.first_frame() + out.ncommit()});
    // One at a time, because estimates that add up to 1 must not have the samples zeroed.
    for (const Gap& part : inside) out.flag(part);
    inside.clear();
  }
}

void require_within(std::string_view name, double value, double least, double most) {
  if (!(value >= least && value <= most))
    fail("{} is {}, but must be from {:g} to {:g}", name, value, least, most);
}

}  // namespace bifrost::detail
