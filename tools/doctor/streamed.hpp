#pragma once

#include <bifrost/bifrost.hpp>

// Blocks that keep state, as functions from [time, freq] arrays, in the space that those are in.
namespace bifrost::doctor {

/// What the blocks that `build` adds make of it, end to end.
Array streamed_through(const ArrayView& in, const std::function<void(BlockChainer&)>& build);

/// The S/N, DM and time of the brightest candidate.
Array brightest_candidate(const ArrayView& in);

}  // namespace bifrost::doctor
