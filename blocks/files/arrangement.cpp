#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/pipeline/views.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail {

Arrangement::Arrangement(const Header& input, const std::vector<std::string>& labels,
                         std::string_view format)
    : header_(input) {
  for (const std::string& label : labels) {
    const bool is_fixed = input.has_axis(label) && input.axis(label).length != streamed;
    sources_.push_back(label == "time" ? input.frame_axis()
                       : is_fixed      ? input.index_of(label)
                                       : -1);
  }
  std::vector<Index> kept;
  for (int axis = static_cast<int>(input.axes.size()) - 1; axis >= 0; --axis) {
    if (std::ranges::count(sources_, axis) > 0) {
      kept.insert(kept.begin(), axis);
    } else if (input.axes[axis].length == 1) {
      header_ = views::delete_axis(axis)(header_);
    } else {
      fail(
          "{} has no place for axis {} of {}: it takes axes called {}. Keep one entry (--select), "
          "or write DADA",
          format,
          input.axes[axis].label.empty() ? std::to_string(axis)
                                         : "'" + input.axes[axis].label + "'",
          input.summary(), join(labels));
    }
  }
  const std::vector<Axis> remaining = std::exchange(header_.axes, {});
  for (int i = 0; i < sources_.rank(); ++i) {
    const auto place = std::ranges::find(kept, sources_[i]);
    header_.axes.push_back(place == kept.end() ? Axis{.length = 1}
                                               : remaining[place - kept.begin()]);
    header_.axes.back().label = labels[i];
  }
}

Arrangement Arrangement::frames_first(const Header& input) {
  Arrangement result;
  result.header_ = input;
  result.sources_ = with_slowest(natural_order(input.shape().rank()), input.frame_axis());
  for (int i = 0; i < result.sources_.rank(); ++i)
    result.header_.axes[i] = input.axes[result.sources_[i]];
  return result;
}

ArrayView Arrangement::arrange(const ArrayView& data) const {
  Shape shape;
  Shape strides;
  for (const Index source : sources_) {
    shape.push_back(source < 0 ? 1 : data.shape()[static_cast<int>(source)]);
    strides.push_back(source < 0 ? 0 : data.strides()[static_cast<int>(source)]);
  }
  return data.restrided(shape, strides);
}

Box Arrangement::arrange(const Box& box) const {
  Box result;
  for (const Index source : sources_) {
    result.begin.push_back(source < 0 ? 0 : box.begin[static_cast<int>(source)]);
    result.extent.push_back(source < 0 ? 1 : box.extent[static_cast<int>(source)]);
  }
  return result;
}

Shape time_major_order(const Header& header) {
  Shape order = natural_order(header.shape().rank());
  if (header.has_axis("fine_time")) order = with_slowest(order, header.index_of("fine_time"));
  return with_slowest(order, header.frame_axis());
}

Scale times_of(const Header& header, std::string_view format) {
  const Axis& frames = header.axes[header.frame_axis()];
  if (!frames.scale) {
    fail(
        "{} needs the time between samples, but the stream has none: give the sample rate "
        "(--sample-rate)",
        format);
  }
  const Scale times = frames.scale_in("s");
  if (times.step <= 0) fail("the time step is {} s, but must be positive", times.step.to_double());
  return times;
}

std::optional<Scale> band_from_keys(const Header& header) {
  const auto in_megahertz = [&](const std::string& key) {
    const Value& value = find(header.keys, key);
    const Value& unit = find(header.keys, key + "_units");
    if (!value.is_number()) return Rational(0);
    return convert_unit(value.as_number(), unit.is_text() ? unit.as_text() : "MHz", "MHz");
  };
  if (!find(header.keys, "cfreq").is_number()) return std::nullopt;
  return Scale{in_megahertz("cfreq"), in_megahertz("bw")};
}

std::optional<Scale> band_of(const Header& header) {
  if (!header.has_axis("freq")) return band_from_keys(header);
  const Axis& channels = header.axis("freq");
  if (channels.scale) return channels.scale_in("MHz");
  return channels.length == 1 ? band_from_keys(header) : std::nullopt;
}

void require_powers(const Header& header, std::string_view format) {
  if (!header.dtype.is_complex() && !holds_real_voltages(header)) return;
  fail("{} holds powers, but the stream is {}{}: use detect, or the spectrometer command", format,
       header.dtype.name(), header.dtype.is_complex() ? "" : " voltages");
}

Scale sample_times_of(const Header& header, std::string_view format) {
  Scale times = times_of(header, format);
  if (!header.has_axis("fine_time")) return times;
  const Axis& samples = header.axis("fine_time");
  times.step *= Rational(1, samples.length);
  if (!samples.scale) return times;
  const Scale inner = samples.scale_in("s");
  if (samples.length > 1 && (inner.step - times.step).abs() > times.step / 1'000'000)
    fail("the samples of one frame do not run on into the next, as {} needs", format);
  times.offset += inner.offset;
  return times;
}

Index largest_divisor(Index count, Index most, Index unit) {
  for (Index each = std::min(count, most) / unit * unit; each > 0; each -= unit) {
    if (count % each == 0) return each;
  }
  return 0;
}

}  // namespace bifrost::detail
