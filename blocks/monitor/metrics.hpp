#pragma once

#include <bifrost/blocks/pipeline/status.hpp>

namespace bifrost::detail::monitor {

/// In Prometheus's text format, version 0.0.4.
std::string metrics_of(const PipelineStatus& status);

}  // namespace bifrost::detail::monitor
