#include <bifrost/blocks/pipeline/run/host_stage.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/cuda/memory.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <cstring>

namespace bifrost::detail {

Rows HostStage::reserve(Index nringlet, Index nbyte) {
  const bool same_ringlets = rows_.rank() > 0 && rows_.shape()[0] == nringlet;
  if (!same_ringlets || rows_.shape()[1] < nbyte) {
    const Array larger("u8", {nringlet, round_up(nbyte, 64)}, Space::cuda_host);
    if (same_ringlets) strided_copy(rows_, larger.slice(1, 0, rows_.shape()[1]));
    rows_ = larger;
  }
  return {rows_.data(), rows_.shape()[1]};
}

void HostStage::upload(Rows span, Index nbyte) {
  if (nbyte == 0) return;
  const Index stride = rows_.shape()[1];
  cuda::copy_rows({rows_.data(), stride}, span, rows_.shape()[0], nbyte);
  synchronize();
  for (Index ringlet = 0; ringlet < rows_.shape()[0]; ++ringlet) {
    std::byte* row = rows_.data() + ringlet * stride;
    std::memmove(row, row + nbyte, stride - nbyte);
  }
}

}  // namespace bifrost::detail
