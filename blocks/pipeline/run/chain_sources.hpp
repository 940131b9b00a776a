#pragma once

#include <bifrost/blocks/pipeline/run/ports.hpp>

// The two ways in which a chain of operations gets its input.
namespace bifrost::detail {

std::unique_ptr<Stage> ring_stage(Input& input, Node& reader);

/// It takes `gulp_nframe` frames at a time, or if that is 0 as many as suit a fused chain.
std::unique_ptr<Stage> recording_stage(std::unique_ptr<Recording> recording, Node& source,
                                       Index gulp_nframe);

}  // namespace bifrost::detail
