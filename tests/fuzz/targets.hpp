#pragma once

#include <filesystem>
#include <span>

// Each gives the files of one input to some of our parsers, and uses what they accept. A
// `bifrost::Error` is a fair answer; any other exception is a finding.
namespace bifrost::fuzz {

using Files = std::span<const std::filesystem::path>;

/// A recording, and any files that belong beside it.
void read_recording(Files files);
/// One compressed chunk, which is put into a sound FBH5 file.
void read_chunk(Files files);
/// Packets in "FORMAT.NSRC.pcap" or "FORMAT.NSRC.bin", and then any declaration of their format.
void capture_packets(Files files);
/// A pipeline in YAML, and its inputs.
void check_pipeline(Files files);
/// distpy's system configuration, its graph and its chunks.
void run_graph(Files files);
/// The body of a POST to the path that the file is named after; in "request", all of one; or in
/// "socket", what is sent to a dump block's socket.
void ask_server(Files files);
/// Antennas in "*.csv", polycos in "*.dat", or else a header in JSON.
void read_text(Files files);

}  // namespace bifrost::fuzz
