#pragma once

#include <bifrost/blocks/das/ledger.hpp>

// The blocks of a graph. `node` is a place among its nodes.
namespace bifrost::das {

/// Gives each chunk that has not been processed. It throws if the graph fits none of those there
/// are.
std::unique_ptr<Block> chunk_source(std::shared_ptr<Ledger> ledger);
std::unique_ptr<Block> step_block(std::shared_ptr<Ledger> ledger, std::size_t node);
std::unique_ptr<Block> writer_block(std::shared_ptr<Ledger> ledger, std::size_t node);

/// The one frame of a gulp.
inline ArrayView frame_in(const Gulp& gulp) {
  const ArrayView& data = gulp.data();
  return data.reinterpreted(data.dtype(), {data.shape()[1], data.shape()[2]});
}

}  // namespace bifrost::das
