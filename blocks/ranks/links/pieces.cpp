#include <bifrost/blocks/ranks/links/pieces.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <numeric>

namespace bifrost::detail::ranks {
namespace {

std::string coordinates_of(const Axis& axis) {
  if (!axis.scale) return "no coordinates";
  return fmt::format("{} from {:.12g}, {:.12g}{}{} apart", axis.length,
                     axis.scale->offset.to_double(), axis.scale->step.to_double(),
                     axis.unit.empty() ? "" : " ", axis.unit);
}

// A file may hold its coordinates as rounded decimals.
bool lies_at(const Axis& axis, const Axis& reference, Index place) {
  if (!axis.scale || !reference.scale || axis.unit != reference.unit)
    return !axis.scale && !reference.scale && axis.unit == reference.unit;
  const Rational tolerance = reference.scale->step.abs() / 1000;
  return std::ranges::all_of(std::array{Index{0}, axis.length}, [&](Index index) {
    return (axis.scale->at(index) - reference.scale->at(place + index)).abs() <= tolerance;
  });
}

// Empty unless the pieces follow one another on one scale in some order.
std::vector<std::size_t> order_by_coordinates(const std::vector<Piece>& pieces, int position) {
  const auto axis = [&](std::size_t i) -> const Axis& { return pieces[i].header->axes[position]; };
  std::vector<std::size_t> order(pieces.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::all_of(order, [&](std::size_t i) { return axis(i).scale.has_value(); }))
    return {};
  const int direction = axis(0).scale->step < 0 ? -1 : 1;
  std::ranges::sort(order, {},
                    [&](std::size_t i) { return std::pair(axis(i).scale->offset * direction, i); });
  Index place = 0;
  for (std::size_t k = 0; k < order.size(); place += axis(order[k++]).length) {
    if (lies_at(axis(order[k]), axis(order[0]), place)) continue;
    // Without a unit it is only a count, which each rank may start afresh.
    if (axis(0).unit.empty() &&
        std::ranges::all_of(order, [&](std::size_t i) { return axis(i).scale == axis(0).scale; }))
      return {};
    const std::size_t before = order[k - 1];
    fail("its pieces do not follow one another on axis '{}': rank {} has {}, and rank {} has {}",
         axis(0).label, pieces[before].rank, coordinates_of(axis(before)), pieces[order[k]].rank,
         coordinates_of(axis(order[k])));
  }
  return order;
}

}  // namespace

bool is_same_part(const Axis& one, const Axis& other) {
  return one.length == other.length && one.names == other.names && lies_at(one, other, 0);
}

int cutting_axis(const Header& header, const AxisRef& axis) {
  const int position = header.index_of(axis);
  if (position == header.frame_axis())
    fail("'{}' is the frame axis, which every rank needs whole", header.axes[position].label);
  return position;
}

Range share_of(const Header& whole, int axis, Index index, Index count) {
  const Index length = whole.axes[axis].length;
  if (length < count) {
    fail("axis '{}' has length {}, which is too short for {} ranks", whole.axes[axis].label, length,
         count);
  }
  return {length * index / count, length * (index + 1) / count};
}

Header piece_of(Header whole, int axis, Range share) {
  Axis& cut = whole.axes[axis];
  cut.length = share.size();
  if (cut.scale) cut.scale->offset = cut.scale->at(share.begin);
  if (!cut.names.empty())
    cut.names = std::vector(cut.names.begin() + share.begin, cut.names.begin() + share.end);
  if (whole.frame_nbit() % 8 != 0)
    fail("a piece of {} has frames of {} bits, not whole bytes", whole.summary(),
         whole.frame_nbit());
  return whole;
}

std::optional<Scale> clock_of(const Header& header) {
  const Axis& frames = header.axes[header.frame_axis()];
  if (!frames.scale || frames.scale->step == 0) return std::nullopt;
  return is_time_unit(frames.unit) ? frames.scale_in("s") : *frames.scale;
}

std::string mismatch(const Header& one, const Header& other, int axis) {
  Shape lengths = other.shape();
  if (one.labels() == other.labels()) lengths[axis] = one.shape()[axis];
  if (one.dtype != other.dtype || one.labels() != other.labels() || one.shape() != lengths)
    return fmt::format("{} and {}", one.summary(), other.summary());
  if (one.sideband != other.sideband) return "opposite sidebands";
  const std::array clocks{clock_of(one), clock_of(other)};
  if (clocks[0].has_value() != clocks[1].has_value()) return "frames with times and without";
  if (clocks[0] && clocks[0]->step != clocks[1]->step) {
    return fmt::format("frames that are {} and {} apart", clocks[0]->step.to_double(),
                       clocks[1]->step.to_double());
  }
  for (int i = 0; i < std::ssize(one.axes); ++i) {
    const Axis& ours = one.axes[i];
    const Axis& theirs = other.axes[i];
    if (i == one.frame_axis()) continue;
    if (i == axis ? ours.unit != theirs.unit || ours.scale.has_value() != theirs.scale.has_value()
                  : !lies_at(theirs, ours, 0)) {
      return fmt::format("on axis '{}', {} and {}", ours.label, coordinates_of(ours),
                         coordinates_of(theirs));
    }
    if (i == axis ? ours.names.empty() != theirs.names.empty() : ours.names != theirs.names)
      return fmt::format("different names on axis '{}'", ours.label);
  }
  return "";
}

Joined joined(const std::vector<Piece>& pieces, const Piece& first, int axis) {
  for (const Piece& piece : pieces) {
    if (const std::string why = mismatch(*first.header, *piece.header, axis); !why.empty())
      fail("the streams of ranks {} and {} do not match: {}", first.rank, piece.rank, why);
  }
  std::vector<std::size_t> order = order_by_coordinates(pieces, axis);
  Joined result{*first.header, std::vector<Index>(pieces.size())};
  Axis& whole = result.header.axes[axis];
  if (order.empty()) {
    order.resize(pieces.size());
    std::iota(order.begin(), order.end(), 0);

  } else {
    whole.scale = pieces[order[0]].header->axes[axis].scale;
  }
  whole.length = 0;
  whole.names.clear();
  for (const std::size_t i : order) {
    const Header& piece = *pieces[i].header;
    const Axis& part = piece.axes[axis];
    result.places[i] = std::exchange(whole.length, whole.length + part.length);
    whole.names.insert(whole.names.end(), part.names.begin(), part.names.end());
    result.header.gulp_nframe = std::max(result.header.gulp_nframe, piece.gulp_nframe);
    std::erase_if(result.header.keys,
                  [&](const auto& entry) { return find(piece.keys, entry.first) != entry.second; });
  }
  return result;
}

}  // namespace bifrost::detail::ranks
