#pragma once

#include <bifrost/core/array/dtype.hpp>
#include <bifrost/core/array/shape.hpp>
#include <bifrost/core/header/rational.hpp>
#include <bifrost/core/header/value.hpp>
#include <optional>
#include <string>
#include <vector>

namespace bifrost {

/// Index `i` has the coordinate `offset + i * step`: the centre of a frequency bin, or the start
/// of a time bin.
struct Scale {
  Rational offset{};
  Rational step = 1;

  Rational at(Index index) const { return offset + step * index; }
  bool operator==(const Scale&) const = default;
};

struct Axis {
  std::string label{};
  /// `streamed` on the frame axis.
  Index length = streamed;
  std::optional<Scale> scale{};
  std::string unit{};
  /// In place of a unit, a name for each entry, such as {"X", "Y"}.
  std::vector<std::string> names{};

  /// The scale in another unit. Throws if there is none, or the units do not convert.
  Scale scale_in(std::string_view other_unit) const;
  bool operator==(const Axis&) const = default;
};

/// An axis, by label or by position. Negative positions count from the end.
class AxisRef {
 public:
  AxisRef(int position) : value_(position) {}
  AxisRef(const char* label) : value_(label) {}
  AxisRef(std::string label) : value_(std::move(label)) {}

  const Value& value() const { return value_; }

 private:
  Value value_;
};

/// What a sequence holds. Axes before the frame axis are ringlets; those after it make a frame.
struct Header {
  DType dtype{};
  std::vector<Axis> axes{};
  std::string name{};
  /// An opaque number. Time is in the scale of the frame axis, in Unix seconds.
  std::optional<std::uint64_t> time_tag{};
  /// The frames that a reader takes at a time by default. 0 lets the pipeline choose.
  Index gulp_nframe = 0;
  /// -1 if sky frequency falls as the frequency within these voltages rises.
  int sideband = 1;
  Value::Map keys{};

  /// Throws, naming the axes that there are, if there is no such axis.
  int index_of(const AxisRef& axis) const;
  Axis& axis(const AxisRef& which) { return axes[index_of(which)]; }
  const Axis& axis(const AxisRef& which) const { return axes[index_of(which)]; }
  bool has_axis(std::string_view label) const;
  int frame_axis() const;
  std::vector<std::string> labels() const;

  Shape shape(Index nframe = streamed) const;
  Index nringlet() const;
  /// The bits of one frame in one ringlet.
  Index frame_nbit() const;

  /// Throws unless this describes a stream.
  void validate() const;

  /// The JSON form of the original Bifrost, with exact scales in the extra key `_exact_scales`.
  Value::Map to_map() const;
  static Header from_map(const Value::Map& map);
  std::string to_json(int indent = -1) const { return Value(to_map()).to_json(indent); }
  static Header from_json(std::string_view text) {
    return from_map(Value::from_json(text).as_map());
  }

  /// For example "ci8 [time, freq=64, pol=2]".
  std::string summary() const;

  bool operator==(const Header&) const = default;
};

}  // namespace bifrost
