#pragma once

#include <bifrost/blocks/pipeline/block.hpp>
#include <optional>

namespace bifrost::detail {

/// The channels of a stream on the sky.
struct SkyBand {
  double first_mhz = 0;
  double step_mhz = 0;
  Index nchan = 1;
  /// In s MHz^2 cm^3/pc.
  double constant = 0;

  double centre_mhz(Index channel) const {
    return first_mhz + step_mhz * static_cast<double>(channel);
  }
  double highest_mhz() const { return std::max(first_mhz, centre_mhz(nchan - 1)); }
  double lowest_mhz() const { return std::min(first_mhz, centre_mhz(nchan - 1)); }
  /// How much later a pulse reaches one frequency than another.
  double delay_s(double dm, double mhz, double reference_mhz) const {
    return constant * dm * (1 / (mhz * mhz) - 1 / (reference_mhz * reference_mhz));
  }
};

/// Sees a stream as planes of [time, channel], one for each entry of its other axes.
class Spectra {
 public:
  Spectra() = default;
  /// A stream without a frequency axis has one channel.
  explicit Spectra(const Header& header);

  /// Throws unless the samples are real and at least a byte wide.
  void require_powers() const;

  int time_axis() const { return time_axis_; }
  /// -1 if there is none.
  int freq_axis() const { return freq_axis_; }
  Index nchan() const { return freq_axis_ < 0 ? 1 : header_.axes[freq_axis_].length; }
  Index nplane() const { return header_.shape(1).product() / nchan(); }
  /// In seconds.
  const Scale& times() const { return times_; }
  double step_s() const { return times_.step.to_double(); }
  /// The DM that has been taken out already.
  double removed_dm() const;

  bool has_band() const;
  /// Throws unless every channel has a frequency above 0, and one of its own.
  SkyBand band() const;

  /// `data` has these axes, with any lengths in time and frequency.
  ArrayView plane(const ArrayView& data, Index number) const;
  /// The gaps in those frames of one plane, counted from the first of them.
  std::vector<Gap> gaps_in(std::span<const Gap> gaps, Index number, Range frames) const;
  /// The other way.
  Gap placed(const Gap& gap, Index number, Index first_frame) const;

 private:
  /// With 0 for time and frequency.
  Shape position_of(Index plane) const;

  Header header_;
  Scale times_;
  int time_axis_ = 0;
  int freq_axis_ = -1;
};

/// A transform that runs on either kind of memory, and whose state must see even a lost gulp.
class StatefulTransform : public TransformBlock {
 public:
  bool takes_device_memory() const final { return true; }
  void on_lost_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) final {
    on_gulps(inputs, outputs);
  }
};

/// Appends what a gap means where output t is made from inputs t to t + reach, in equal parts.
void spread_gap(const Gap& gap, int time_axis, Index reach, std::vector<Gap>& gaps);

/// Flags the parts of those gaps that lie in the gulp.
void flag_within(std::span<const Gap> gaps, WriteGulp& out);

/// Throws unless the value is a number from `least` to `most`.
void require_within(std::string_view name, double value, double least, double most);

}  // namespace bifrost::detail
