#pragma once

#include <bifrost/core/ops/plan/shared.cuh>

namespace bifrost::detail::gpu {

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T re;
  T im;
};

/// Entry (row, column) of a Hermitian matrix, from its lower triangle.
template <class T>
BIFROST_SHARED Pair<T> hermitian_entry(const Pair<T>* matrix, Offset n, Offset row, Offset column) {
  if (row >= column) return matrix[row * n + column];
  const Pair<T> mirrored = matrix[column * n + row];
  return {mirrored.re, -mirrored.im};
}

/// I, Q, U or V of stations i and j, from two products that are each multiplied by their scale.
template <class T>
BIFROST_SHARED Pair<T> stokes_entry(const Pair<T>* matrix, Offset n, Offset npol, Offset i,
                                    Offset j, Offset stokes, T first_scale = 1,
                                    T second_scale = 1) {
  const Offset cross = stokes / 2;
  Pair<T> a = hermitian_entry(matrix, n, npol * i, npol * j + cross);
  a = {a.re * first_scale, a.im * first_scale};
  if (npol == 1) return a;
  Pair<T> b = hermitian_entry(matrix, n, 2 * i + 1, 2 * j + 1 - cross);
  b = {b.re * second_scale, b.im * second_scale};
  if (stokes % 2 == 0) return {a.re + b.re, a.im + b.im};
  if (stokes == 1) return {a.re - b.re, a.im - b.im};
  return {b.im - a.im, a.re - b.re};
}

enum Relayout : Offset { fill_matrix, to_storage, from_storage };

/// Dense arrays. An item is a pair of stations in one channel of one frame.
struct RelayoutArguments {
  const void* in;
  void* out;
  Offset nframe;
  Offset nchan;
  Offset nstation;
  Offset npol;
};

template <class T, Offset how>
BIFROST_SHARED void relayout_stations(const RelayoutArguments& job, Offset frame, Offset channel,
                                      Offset i, Offset j) {
  const auto* in = static_cast<const Pair<T>*>(job.in);
  auto* out = static_cast<Pair<T>*>(job.out);
  const Offset npol = job.npol;
  const Offset n = job.nstation * npol;
  const Offset matrix = (frame * job.nchan + channel) * n * n;
  const Offset baseline = i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  const Offset stored =
      ((frame * (job.nstation * (job.nstation + 1) / 2) + baseline) * job.nchan + channel) * npol *
      npol;
  if (how == to_storage) {
    for (Offset stokes = 0; stokes < npol * npol && i >= j; ++stokes)
      out[stored + stokes] = stokes_entry(in + matrix, n, npol, i, j, stokes);
    return;
  }
  for (Offset p = 0; p < npol; ++p) {
    for (Offset q = 0; q < npol; ++q) {
      Pair<T>& entry = out[matrix + (i * npol + p) * n + j * npol + q];
      if (how == fill_matrix) {
        entry = hermitian_entry(in + matrix, n, i * npol + p, j * npol + q);
        continue;
      }
      Pair<T> value = in[stored + (p == q ? 0 : 2)];
      if (npol == 2) {
        const Pair<T> other = in[stored + (p == q ? 1 : 3)];
        const T sign = (i >= j ? p : q) == 0 ? 1 : -1;
        value.re = (value.re + sign * (p == q ? other.re : other.im)) / 2;
        value.im = (value.im + sign * (p == q ? other.im : -other.re)) / 2;
      }
      entry = {value.re, i >= j ? value.im : -value.im};
    }
  }
}

}  // namespace bifrost::detail::gpu
