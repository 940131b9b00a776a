#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/ops/plan/uploader.hpp>

namespace bifrost::detail {

void Uploader::reserve(Index nbyte) {
  if (nbyte <= nbyte_) return;
  for (Buffer& buffer : buffers_) buffer.memory = Array("u8", {nbyte}, Space::cuda_host);
  nbyte_ = nbyte;
}

void Uploader::upload(const ArrayView& out, FunctionRef<void(const ArrayView&)> fill) {
  reserve(out.nbyte());
  Buffer& buffer = buffers_[turn_++ % buffers_.size()];
  buffer.taken.wait_on_host();
  const ArrayView pinned(buffer.memory.data(), out.dtype(), out.shape(), Space::cuda_host);
  fill(pinned);
  queue_copy(pinned, out);
  buffer.taken = cuda::Event::now();
}

}  // namespace bifrost::detail
