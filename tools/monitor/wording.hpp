#pragma once

#include <bifrost/blocks/pipeline/status.hpp>

// How the monitors put figures and verdicts.
namespace bifrost::monitor {

std::string percent(double share);
/// Such as "1.5M", in powers of 1024.
std::string brief_bytes(double nbyte);
std::string clock_time(double seconds);
/// Such as "0-3,8".
std::string core_list(const std::vector<int>& cores);

std::string bottleneck_text(const PipelineStatus& status);
std::string loss_text(const PipelineStatus& status);
bool is_losing(const BlockStatus& block);
/// Empty unless it is a capture that runs and gets no good packets.
std::string silence_text(const BlockStatus& block);

}  // namespace bifrost::monitor
