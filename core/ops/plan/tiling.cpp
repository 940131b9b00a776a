#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/topology.hpp>
#include <bifrost/core/ops/plan/tiling.hpp>
#include <ranges>

namespace bifrost::detail {
namespace {

// Below this, handing a tile to another thread costs more than it saves.
constexpr double least_work_nbyte = 256 << 10;
constexpr double tiles_per_thread = 32;
constexpr Index least_run_nbit = Index{8} * 256;

// On a GPU, tiles only bound the scratch memory.
constexpr double gpu_tile_nbyte = 1 << 30;

double cached_nelement(const Form& form) {
  if (form.on_gpu()) return gpu_tile_nbyte / form.footprint;
  return static_cast<double>(cache_nbyte()) * 0.75 / form.footprint;
}

// Cuts the axes that are slowest in the source first, so that tiles stay contiguous there.
Shape cut(const Form& form, const Shape& grain, const Shape& extent, double nelement) {
  Shape tile = extent;
  for (const Index entry : descending_order(form.cut_distance)) {
    const auto size = static_cast<double>(tile.product());
    if (size <= nelement) break;
    const int axis = static_cast<int>(entry);
    const auto fits = static_cast<Index>(nelement / size * static_cast<double>(extent[axis]));
    const Index ntile = divide_up(extent[axis], std::max(grain[axis], fits - fits % grain[axis]));
    tile[axis] = std::min(extent[axis], round_up(divide_up(extent[axis], ntile), grain[axis]));
  }
  return tile;
}

// Raises the grain until tiles write runs of several cache lines, in whole bytes.
Shape grain_for(const Form& form, const ArrayView& out) {
  Shape grain = form.grain;
  Index run_nbit = out.dtype().element_nbit();
  const Shape order = descending_order(out.strides());
  for (const Index entry : std::views::reverse(order)) {
    const int axis = static_cast<int>(entry);
    const Index length = out.shape()[axis];
    Index wanted = round_up(divide_up(least_run_nbit, run_nbit), grain[axis]);
    if (run_nbit % 8 != 0) wanted = round_up(wanted, 8 * grain[axis]);
    const bool ends_in_byte = out.dtype().element_nbit() >= 8 || run_nbit * length % 8 == 0;
    grain[axis] = ends_in_byte ? std::min(wanted, length) : length;
    if (ends_in_byte && wanted <= length) break;
    run_nbit *= length;
  }
  return grain;
}

}  // namespace

Tiling::Tiling(const Box& box, const Shape& tile, const Shape& cut_distance)
    : box_(box), tile_(tile), counts_(tile), order_(descending_order(cut_distance)) {
  for (int axis = 0; axis < tile.rank(); ++axis) {
    counts_[axis] = divide_up(box.extent[axis], tile[axis]);
  }
}

Box Tiling::operator[](Index number) const {
  Box tile = box_;
  for (const Index entry : std::views::reverse(order_)) {
    const int axis = static_cast<int>(entry);
    if (counts_[axis] == 1) continue;
    const Index offset = number % counts_[axis] * tile_[axis];
    number /= counts_[axis];
    tile.begin[axis] += offset;
    tile.extent[axis] = std::min(tile_[axis], box_.extent[axis] - offset);
  }
  return tile;
}

Shape cached_tile(const Form& form, const Shape& extent) {
  return cut(form, form.grain, extent, cached_nelement(form));
}

Tiling parallel_tiling(const Form& form, const Box& box, const ArrayView& out, int nthread) {
  double nelement = cached_nelement(form);
  if (nthread > 1 && !form.on_gpu()) {
    const double share = static_cast<double>(out.size()) / (nthread * tiles_per_thread);
    nelement = std::min(nelement, std::max(share, least_work_nbyte / form.work));
  }
  return {box, cut(form, grain_for(form, out), box.extent, nelement), form.cut_distance};
}

}  // namespace bifrost::detail
