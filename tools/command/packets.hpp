#pragma once

#include <bifrost/blocks/net/packet_format.hpp>
#include <bifrost/core/host/error.hpp>
#include <bifrost/tools/command/commands.hpp>
#include <filesystem>

namespace bifrost::command {

/// The format that the options name. What is wrong with them is wrong usage, unless it lies in a
/// YAML file.
template <class Options>
std::unique_ptr<detail::net::PacketFormat> packet_format(const Options& options, bool for_reading) {
  try {
    auto format = detail::net::format_for(options);
    if (for_reading) format->check_for_reading();
    return format;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(options.format + ":")) throw;
    throw UsageError(error.what());
  }
}

}  // namespace bifrost::command
