#pragma once

// The kernels that run a routine. The threads of a block form teams, and each takes one row or one
// piece of a row. `routine_source.cpp` says what precedes this.

namespace bifrost::detail::jit {

struct Seat {
  Offset row;
  Offset piece;
  int member;
  /// The last block may have teams with no row. They still meet every barrier.
  bool has_row;
  Offset first[noperand];
};

__device__ __forceinline__ Seat take_seat(const Arguments& arguments) {
  const int nmember = arguments.split.nmember;
  const int nteam = gpu::block_nthread / nmember;
  const int thread = threadIdx.x;
  const bool are_adjacent = arguments.split.member_stride == 1;
  const Offset nrow = arguments.rows.walk.nitem;
  const auto per_piece = static_cast<unsigned>((nrow + nteam - 1) / nteam);
  Seat seat;
  seat.piece = blockIdx.x / per_piece;
  seat.row =
      Offset{blockIdx.x % per_piece} * nteam + (are_adjacent ? thread / nmember : thread % nteam);
  seat.member = are_adjacent ? thread % nmember : thread / nteam;
  seat.has_row = seat.row < nrow;
  gpu::locate(arguments.rows, seat.has_row ? seat.row : 0, seat.first);
  return seat;
}

// Gives every member the state of its whole team.
template <class State>
__device__ __forceinline__ State share(const Arguments& arguments, const Seat& seat, State own,
                                       void* room) {
  if (arguments.split.nmember == 1 || __is_empty(State)) return own;
  const int stride = arguments.split.member_stride;
  State* const place = static_cast<State*>(room) + threadIdx.x;
  __syncthreads();
  *place = own;
  for (int half = arguments.split.nmember / 2; half > 0; half /= 2) {
    __syncthreads();
    if (seat.member < half) *place = own = _combine(arguments.numbers, own, place[half * stride]);
  }
  __syncthreads();
  return place[-seat.member * stride];
}

#define BIFROST_PASS(k, T) , reinterpret_cast<T*>(arguments.rows.operands[k].data)[offsets[k]]
#define BIFROST_ROOM __shared__ gpu::Pack<char, 16> room[(gpu::block_nthread * state_nbyte) / 16]

template <int p>
__device__ __forceinline__ auto sweep(const Arguments& arguments, const Seat& seat, Offset begin,
                                      Offset end, const _carried& carried, void* room) {
  auto state = _identity(arguments.numbers, _pass<p>());
  if (!seat.has_row) end = begin;
#pragma unroll 4
  for (Offset i = begin + seat.member; i < end; i += arguments.split.nmember) {
    Offset offsets[noperand];
    if (!is_flat) gpu::locate(arguments.elements, i, offsets);
#pragma unroll
    for (int k = 0; k < noperand; ++k) {
      offsets[k] =
          seat.first[k] + (is_flat ? i * arguments.elements.operands[k].strides[0] : offsets[k]);
    }
    state = _combine(
        arguments.numbers, state,
        _visit(arguments.numbers, _pass<p>(), carried, offsets[0] BIFROST_ARRAYS(BIFROST_PASS)));
  }
  return share(arguments, seat, state, room);
}

template <class State>
__device__ __forceinline__ void finish(const Arguments& arguments, const Seat& seat,
                                       const State& totals, _carried& carried) {
  const Offset(&offsets)[noperand] = seat.first;
  _finish(arguments.numbers, totals, carried BIFROST_ARRAYS(BIFROST_PASS));
}

#if BIFROST_IN_PIECES

template <bool merges, int p = 0>
__device__ __forceinline__ void run_piece(const Arguments& arguments, const Seat& seat,
                                          void* room) {
  const gpu::Split& split = arguments.split;
  if (split.pass != p) {
    if constexpr (p + 1 < npass) run_piece<merges, p + 1>(arguments, seat, room);
    return;
  }
  const Offset nrow = arguments.rows.walk.nitem;
  const Offset row = seat.has_row ? seat.row : 0;
  const bool leads = seat.has_row && seat.member == 0;
  auto* const partials = reinterpret_cast<typename _pass<p>::State*>(split.partials) + row;
  _carried& kept = reinterpret_cast<_carried*>(split.carried)[row];
  if constexpr (merges) {
    auto state = _identity(arguments.numbers, _pass<p>());
    for (Offset piece = seat.member; piece < split.npiece; piece += split.nmember)
      state = _combine(arguments.numbers, state, partials[piece * nrow]);
    state = share(arguments, seat, state, room);
    if (leads) finish(arguments, seat, state, kept);
  } else {
    const Offset begin = seat.piece * split.piece_length;
    const Offset end = min(begin + split.piece_length, arguments.numbers.count);
    const auto state = sweep<p>(arguments, seat, begin, end, _carried(kept), room);
    if (leads) partials[seat.piece * nrow] = state;
  }
}

extern "C" __global__ void __launch_bounds__(gpu::block_nthread)
    routine_pieces(BIFROST_ARGUMENT Arguments arguments) {
  BIFROST_ROOM;
  run_piece<false>(arguments, take_seat(arguments), room);
}

extern "C" __global__ void __launch_bounds__(gpu::block_nthread)
    routine_merge(BIFROST_ARGUMENT Arguments arguments) {
  BIFROST_ROOM;
  run_piece<true>(arguments, take_seat(arguments), room);
}

#else

// Every member works out what is carried, but only one stores the row's outputs.
template <int p = 0>
__device__ __forceinline__ void run_passes(const Arguments& arguments, const Seat& seat,
                                           _carried& carried, void* room) {
  const auto totals = sweep<p>(arguments, seat, 0, arguments.numbers.count, carried, room);
  if (seat.has_row && (p + 1 < npass || seat.member == 0)) finish(arguments, seat, totals, carried);
  if constexpr (p + 1 < npass) run_passes<p + 1>(arguments, seat, carried, room);
}

extern "C" __global__ void __launch_bounds__(gpu::block_nthread)
    routine_rows(BIFROST_ARGUMENT Arguments arguments) {
  BIFROST_ROOM;
  _carried carried{};
  run_passes(arguments, take_seat(arguments), carried, room);
}

#endif

}  // namespace bifrost::detail::jit
