// Chooses how a copy is made, by where its arrays are.

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/copy_gpu.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/cuda/queue.hpp>

namespace bifrost::detail {
namespace {

// The copy engines are slow with rows shorter than this.
constexpr Index least_row_nbit = Index{8} * 128;

// Queues the copy if the copy engines can make it directly.
bool queue_rows(const ArrayView& from, const ArrayView& to) {
  Loops loops(to.shape(), from.strides(), to.strides());
  const Index nbit = to.dtype().element_nbit();
  const Loops::Loop row = loops.take_innermost();
  if (loops.count.rank() > 1 || row.from_stride != 1 || row.to_stride != 1 ||
      from.bit_offset() != 0 || to.bit_offset() != 0 || row.count * nbit % 8 != 0) {
    return false;
  }
  const Loops::Loop rows = loops.take_innermost();
  const auto suits = [&](Index stride) { return stride >= row.count && stride * nbit % 8 == 0; };
  if (rows.count > 1 &&
      (row.count * nbit < least_row_nbit || !suits(rows.from_stride) || !suits(rows.to_stride))) {
    return false;
  }
  cuda::copy_rows({from.data(), rows.from_stride * nbit / 8},
                  {to.data(), rows.to_stride * nbit / 8}, rows.count, row.count * nbit / 8);
  return true;
}

// Sends one run of bytes, and leaves any rearranging to a GPU where it can.
void copy_densely(const ArrayView& from, const ArrayView& to) {
  const Shape order = descending_order((on_gpu(to.space()) ? from : to).strides());
  Scratch near(from.space());
  ArrayView sent = from;
  if (!is_dense(from, order)) {
    sent = near.array(from.dtype(), from.shape(), order);
    strided_copy(from, sent);
  }
  const int sender = current_gpu();
  const cuda::OnGpu receiver(gpu_for(to));
  Scratch far(to.space());
  const bool lands_in_place = is_dense(to, order) && to.size() * to.dtype().element_nbit() % 8 == 0;
  const ArrayView received = lands_in_place ? to : far.array(to.dtype(), to.shape(), order);
  {
    const cuda::OnGpu sending(sender);
    cuda::copy_rows({sent.data()}, {received.data()}, 1, to.nbyte());
  }
  if (!on_gpu(from.space()) || !on_gpu(to.space())) synchronize();
  if (!lands_in_place) strided_copy(received, to);
}

}  // namespace

void queue_copy(const ArrayView& from, const ArrayView& to) {
  const bool from_gpu = on_gpu(from.space());
  const bool to_gpu = on_gpu(to.space());
  if (!from_gpu && !to_gpu) return copy_on_host(from, to);
  if (to.size() == 0) return;

  const cuda::OnGpu sender(gpu_for(from_gpu ? from : to));
  if (from_gpu && to_gpu && gpu_for(to) == current_gpu()) return copy_on_gpu(from, to);
  if (!queue_rows(from, to)) return copy_densely(from, to);
  if (from_gpu != to_gpu && (from_gpu ? to : from).space() != Space::cuda_host) synchronize();
}

void strided_copy(const ArrayView& from, const ArrayView& to) {
  queue_copy(from, to);
  if (on_gpu(from.space()) != on_gpu(to.space())) synchronize();
}

void fill_zero(const ArrayView& array) {
  if (!on_gpu(array.space())) return zero_on_host(array);
  if (array.size() == 0) return;
  const cuda::OnGpu owner(gpu_for(array));
  zero_on_gpu(array);
}

}  // namespace bifrost::detail
