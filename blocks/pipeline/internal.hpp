#pragma once

#include <atomic>
#include <bifrost/blocks/pipeline/block.hpp>

namespace bifrost::detail {

bool takes_input(const Block& block);

/// Any text as one part of a log's name.
std::string as_log_name(std::string_view text);

/// What has been registered beside block types, which a plug-in may be for too.
std::atomic<int>& other_registrations();

}  // namespace bifrost::detail
