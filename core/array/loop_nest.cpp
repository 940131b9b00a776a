#include <bifrost/core/array/loop_nest.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bit>

namespace bifrost::detail {
namespace {

// Granlund and Montgomery's method, which is exact for numerators below 2^63.
gpu::Count divider(Index count) {
  __extension__ using Wide = unsigned __int128;
  const auto value = static_cast<std::uint64_t>(count);
  const auto shift = static_cast<int>(std::bit_width(value - 1));
  const Wide excess = (Wide{1} << shift) - value;
  return {value, static_cast<std::uint64_t>((excess << 64) / value) + 1, shift};
}

}  // namespace

LoopNest::LoopNest(const Shape& shape, std::span<const Shape> strides) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    Loop loop{shape[axis], {}};
    for (std::size_t which = 0; which < strides.size(); ++which) {
      loop.strides.at(which) = strides[which][axis];
    }
    add(loop);
  }
}

void LoopNest::add(const Loop& loop) {
  if (loop.count != 1) loops_.at(nloop_++) = loop;
}

LoopNest::Loop LoopNest::take(int level) {
  const Loop taken = loops_[level];
  std::copy(loops_.begin() + level + 1, loops_.begin() + nloop_--, loops_.begin() + level);
  return taken;
}

void LoopNest::follow(int operand) {
  const auto key = [&](int level) { return std::abs(loops_[level].strides[operand]); };
  for (int next = 1; next < nloop_; ++next) {
    for (int level = next; level > 0 && key(level - 1) > key(level); --level) {
      std::swap(loops_[level - 1], loops_[level]);
    }
  }
  merge();
}

void LoopNest::merge() {
  for (int level = nloop_ - 1; level > 0; --level) {
    Loop& inner = loops_[level - 1];
    const auto continues = [&](Index outer, Index stride) { return outer == stride * inner.count; };
    if (std::ranges::equal(loops_[level].strides, inner.strides, continues)) {
      inner.count *= take(level).count;
    }
  }
  if (nloop_ > 0) return;
  loops_[nloop_++].count = 1;
  loops_[0].strides.fill(1);
}

Index LoopNest::nitem() const {
  Index product = 1;
  for (int level = 0; level < nloop_; ++level) product *= loops_[level].count;
  return product;
}

bool LoopNest::can_widen(int operand, const ArrayView& array, Index width, Index step) const {
  if (loops_[0].count % width != 0 || (width > 1 && loops_[0].strides[operand] != step)) {
    return false;
  }
  const Index nbit = array.dtype().element_nbit();
  const Index alignment = std::min<Index>(widest_nbit, width * step * nbit);
  const auto address = static_cast<Index>(reinterpret_cast<std::uintptr_t>(array.data()) % 16);
  for (int level = width > 1 ? 1 : 0; level < nloop_; ++level) {
    if (loops_[level].strides[operand] * nbit % alignment != 0) return false;
  }
  return (8 * address + array.bit_offset()) % alignment == 0;
}

void LoopNest::widen(Index width) {
  loops_[0].count /= width;
  for (Index& stride : loops_[0].strides) stride *= width;
  if (loops_[0].count == 1 && nloop_ > 1) take(0);
}

gpu::Walk LoopNest::walk() const {
  gpu::Walk walk{nitem(), nloop_, {}};
  for (int level = 0; level < nloop_; ++level) walk.counts[level] = divider(loops_[level].count);
  return walk;
}

gpu::Operand LoopNest::operand(int which, const ArrayView& array) const {
  gpu::Operand result{
      reinterpret_cast<char*>(array.data()), array.bit_offset() / array.dtype().element_nbit(), {}};
  for (int level = 0; level < nloop_; ++level) result.strides[level] = loops_[level].strides[which];
  return result;
}

cuda::Grid LoopNest::grid(int items_per_thread) const {
  return {divide_up(nitem(), Index{gpu::block_nthread} * items_per_thread), gpu::block_nthread};
}

}  // namespace bifrost::detail
