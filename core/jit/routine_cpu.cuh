#pragma once

#include <bifrost/core/jit/division.cuh>

// Runs a routine on tiles. If the lanes lie along a row, a tile is that row, or the few that are
// woven together in memory; otherwise it has a row for each lane. `routine_source.cpp` says what
// precedes this.

// Lanes are independent. Unrolled first, a short loop would not be vectorised.
#ifdef __clang__
#define BIFROST_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define BIFROST_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace bifrost::detail::jit {

constexpr int tile_nrow = along ? nwoven : width;
constexpr int most_lanes = width * nwoven;
// What the lanes take of each row in one turn.
constexpr int turn_nelement = along ? width : 1;

template <int p>
using Lanes = typename _pass<p>::template Lanes<most_lanes>;
// Woven rows have a copy in each of their lanes.
using Carried = _carried_lanes<tile_nrow == 1 ? 1 : most_lanes>;

struct Tile {
  Offset first_row;
  int nrow;
  Offset first[noperand];
};

__forceinline__ Tile tile_at(const Arguments& arguments, Offset index) {
  Tile tile{index * nwoven, nwoven, {}};
  if (!along) {
    const auto line = static_cast<Offset>(arguments.rows.walk.counts[0].value);
    const Offset per_line = (line + width - 1) / width;
    const Offset column = index % per_line * width;
    tile.first_row = index / per_line * line + column;
    tile.nrow = static_cast<int>(min(Offset{width}, line - column));
  }
  gpu::locate(arguments.rows, tile.first_row, tile.first);
  return tile;
}

__forceinline__ Offset element_step(const Arguments& arguments, int k) {
  return element_steps[k] >= 0 ? element_steps[k] : arguments.elements.operands[k].strides[0];
}
__forceinline__ Offset row_step(const Arguments& arguments, int k) {
  return row_steps[k] >= 0 ? row_steps[k] : arguments.rows.operands[k].strides[0];
}

__forceinline__ Offset lane_offset(int lane, Offset across, Offset onward) {
  if (!along) return lane * across;
  if (nwoven > 1 && onward == nwoven * across) return lane * across;
  return lane / nwoven * onward + lane % nwoven * across;
}

template <class T>
__forceinline__ void fetch_ahead(T* start, Offset nelement) {
  constexpr int line_nbyte = 64;
  constexpr int distance = 1024;
  for (Offset byte = 0; byte < nelement * Offset{sizeof(T)}; byte += line_nbyte)
    __builtin_prefetch(reinterpret_cast<const char*>(start) + distance + byte);
}

#define BIFROST_START(k, T)                                                             \
  T* const start##k = reinterpret_cast<T*>(arguments.rows.operands[k].data) + first[k]; \
  const Offset across##k = row_step(arguments, k), onward##k = element_step(arguments, k);
#define BIFROST_OFFSET(k) (at * onward##k + lane_offset(lane, across##k, onward##k))
#define BIFROST_FETCH(k, T)                                   \
  if (along ? element_steps[k] == nwoven : row_steps[k] == 1) \
    fetch_ahead(start##k + (done + turn * apart) * onward##k + begin, nlane);
#define BIFROST_PASS_ELEMENT(k, T) , start##k[BIFROST_OFFSET(k)]
#define BIFROST_PASS_ROW(k, T) , start##k[row * across##k]

// Each of `nlane` lanes takes `n` elements that lie `apart`, from number `done` of the run that
// starts at `first`.
template <int p, int n>
__forceinline__ void take(const Arguments& arguments, const _numbers& numbers,
                          const Offset (&first)[noperand], Offset done, Offset apart, int begin,
                          int nlane, const Carried& carried, Lanes<p>& lanes) {
  BIFROST_ARRAYS(BIFROST_START)
  const Offset across0 = 0, onward0 = element_step(arguments, 0);
  const _carried only_row = carried.get(0);
  for (int turn = 0; turn < n && n > 1; ++turn) {
    BIFROST_ARRAYS(BIFROST_FETCH)
  }
  BIFROST_LANES
  for (int lane = begin; lane < begin + nlane; ++lane) {
    auto state = lanes.get(lane);
    const _carried row = tile_nrow == 1 ? only_row : carried.get(lane);
#pragma GCC unroll 16
    for (int turn = 0; turn < n; ++turn) {
      const Offset at = done + turn * apart;
      state = _combine(numbers, state,
                       _visit(numbers, _pass<p>(), row,
                              first[0] + BIFROST_OFFSET(0) BIFROST_ARRAYS(BIFROST_PASS_ELEMENT)));
    }
    lanes.set(lane, state);
  }
}

template <int half, class Many>
__forceinline__ void collapse(const _numbers& numbers, Many& lanes) {
  BIFROST_LANES
  for (int lane = 0; lane < half; ++lane)
    lanes.set(lane, _combine(numbers, lanes.get(lane), lanes.get(lane + half)));
  if constexpr (half > nwoven) collapse<half / 2>(numbers, lanes);
}

// Reduces the elements from `begin` up to `end`, and leaves each row's state in its lane.
template <int p>
__forceinline__ void sweep(const Arguments& arguments, const Tile& tile, Offset begin, Offset end,
                           Carried& carried, Lanes<p>& lanes) {
  const _numbers numbers = arguments.numbers;
  const int nlane = along ? most_lanes : tile.nrow;
  for (int lane = nwoven; lane < nlane && nwoven > 1; ++lane)
    carried.set(lane, carried.get(lane - nwoven));
  for (int lane = 0; lane < nlane; ++lane) lanes.set(lane, _identity(numbers, _pass<p>()));

  const auto run_length = static_cast<Offset>(arguments.elements.walk.counts[0].value);
  for (Offset column = is_flat || begin == 0 ? begin : begin % run_length; begin < end;
       column = 0) {
    Offset first[noperand];
    if (!is_flat) gpu::locate(arguments.elements, begin, first);
    for (int k = 0; k < noperand; ++k)
      first[k] = tile.first[k] + (is_flat ? begin * element_step(arguments, k) : first[k]);
    const Offset count = min(end - begin, run_length - column);
    // Memory gives more to several distant streams than to one.
    constexpr Offset long_run = 4096;
    // So many lanes at a time, to fetch ahead evenly.
    constexpr int stretch = 32;
    const bool spreads = along ? count >= long_run : element_steps[0] < 0;
    const Offset nturn = depth > 1 ? count / (depth * turn_nelement) : 0;
    for (Offset i = 0; i < nturn; ++i) {
      const Offset done = i * turn_nelement * (spreads ? 1 : depth);
      const Offset apart = turn_nelement * (spreads ? nturn : 1);
      int lane = 0;
      for (; !along && spreads && lane + stretch <= nlane; lane += stretch)
        take<p, depth>(arguments, numbers, first, done, apart, lane, stretch, carried, lanes);
      take<p, depth>(arguments, numbers, first, done, apart, lane, nlane - lane, carried, lanes);
    }
    for (Offset done = nturn * depth * turn_nelement; done < count; done += turn_nelement) {
      const int nleft = along ? nwoven * static_cast<int>(min(Offset{width}, count - done)) : nlane;
      take<p, 1>(arguments, numbers, first, done, 0, 0, nleft, carried, lanes);
    }
    begin += count;
  }
  if constexpr (along) collapse<most_lanes / 2>(numbers, lanes);
}

template <int p>
__forceinline__ void finish(const Arguments& arguments, const Tile& tile, const Lanes<p>& lanes,
                            Carried& carried) {
  const _numbers numbers = arguments.numbers;
  const Offset(&first)[noperand] = tile.first;
  const int nrow = along ? nwoven : tile.nrow;
  BIFROST_ARRAYS(BIFROST_START)
  BIFROST_LANES
  for (int row = 0; row < nrow; ++row) {
    _carried own = carried.get(row);
    _finish(numbers, lanes.get(row), own BIFROST_ARRAYS(BIFROST_PASS_ROW));
    carried.set(row, own);
  }
}

#define BIFROST_ENTRY(name)                                                               \
  extern "C" __attribute__((visibility("default"))) void name(const Arguments* arguments, \
                                                              Offset begin, Offset end)

#if BIFROST_IN_PIECES

// With `piece` negative, it merges them all.
template <int p = 0>
__forceinline__ void run_piece(const Arguments& arguments, const Tile& tile, Offset piece) {
  const gpu::Split& split = arguments.split;
  if constexpr (p + 1 < npass) {
    if (split.pass != p) return run_piece<p + 1>(arguments, tile, piece);
  }
  const Offset nrow = arguments.rows.walk.nitem;
  auto* const partials =
      reinterpret_cast<typename _pass<p>::State*>(split.partials) + tile.first_row;
  _carried* const kept = reinterpret_cast<_carried*>(split.carried) + tile.first_row;
  Carried carried;
  Lanes<p> lanes;
  for (int row = 0; row < tile.nrow; ++row) carried.set(row, kept[row]);
  if (piece >= 0) {
    const Offset begin = piece * split.piece_length;
    const Offset end = min(begin + split.piece_length, arguments.numbers.count);
    sweep<p>(arguments, tile, begin, end, carried, lanes);
    for (int row = 0; row < tile.nrow; ++row) partials[piece * nrow + row] = lanes.get(row);
    return;
  }
  for (int row = 0; row < tile.nrow; ++row) lanes.set(row, partials[row]);
  for (piece = 1; piece < split.npiece; ++piece) {
    for (int row = 0; row < tile.nrow; ++row)
      lanes.set(row, _combine(arguments.numbers, lanes.get(row), partials[piece * nrow + row]));
  }
  finish<p>(arguments, tile, lanes, carried);
  for (int row = 0; row < tile.nrow; ++row) kept[row] = carried.get(row);
}

// The tiles are fastest, because neighbours may share lines of the cache.
BIFROST_ENTRY(routine_pieces) {
  const auto line = static_cast<Offset>(arguments->rows.walk.counts[0].value);
  const Offset ntile = arguments->rows.walk.nitem / line * ((line + tile_nrow - 1) / tile_nrow);
  for (Offset i = begin; i < end; ++i)
    run_piece(*arguments, tile_at(*arguments, i % ntile), i / ntile);
}

BIFROST_ENTRY(routine_merge) {
  for (Offset i = begin; i < end; ++i) run_piece(*arguments, tile_at(*arguments, i), -1);
}

#else

template <int p = 0>
__forceinline__ void run_passes(const Arguments& arguments, const Tile& tile, Carried& carried) {
  {
    Lanes<p> lanes;
    sweep<p>(arguments, tile, 0, arguments.numbers.count, carried, lanes);
    finish<p>(arguments, tile, lanes, carried);
  }
  if constexpr (p + 1 < npass) run_passes<p + 1>(arguments, tile, carried);
}

BIFROST_ENTRY(routine_rows) {
  // A copy, which no store can be suspected of changing.
  const Arguments own = *arguments;
  Carried carried{};
  // Short rows come from several distant places in turn, for the same reason as a long row's
  // elements.
  constexpr int nstream = along ? 4 : 1;
  const Offset share = (end - begin) / nstream;
  for (Offset i = 0; i < end - begin; ++i) {
    const Offset tile = i < share * nstream ? i % nstream * share + i / nstream : i;
    run_passes(own, tile_at(own, begin + tile), carried);
  }
}

#endif

}  // namespace bifrost::detail::jit
