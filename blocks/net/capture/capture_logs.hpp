#pragma once

#include <bifrost/blocks/net/net.hpp>
#include <bifrost/blocks/net/placement.hpp>

// A capture's process logs, with the names and keys of the original Bifrost.
namespace bifrost::detail::net {

/// With its slash.
std::string log_folder_of(const CaptureOptions& options);
Value::Map stats_log(const CaptureStats& stats, Index packet_nbyte);
std::map<std::string, Value::Map> layout_logs(const CaptureOptions& options, const Header& header,
                                              const Placement& placement);

}  // namespace bifrost::detail::net
