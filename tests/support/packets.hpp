#pragma once

#include <bifrost/blocks/bifrost.hpp>
#include <string>
#include <vector>

// Packets built by hand, and what a capture makes of them.
namespace bifrost::test {

/// A big-endian number.
std::string big(int nbyte, std::uint64_t value);
std::string little(int nbyte, std::uint64_t value);
/// Bytes that are never 0, and that differ with each argument.
std::string pattern(Index nbyte, Index number, Index source);

/// A sequence as it lay in the ring, with the frame axis first.
struct RawSequence {
  Header header;
  std::string bytes{};
  std::vector<Gap> gaps{};

  Index nframe() const { return 8 * std::ssize(bytes) / header.frame_nbit(); }
  bool is_flagged(const Shape& position) const;
};

class RawCollector : public SinkBlock {
 public:
  void on_sequence(const Header& input) override { sequences.push_back({input}); }
  void on_data(const ReadGulp& in) override;

  std::vector<RawSequence> sequences;
};

void add_raw_source(BlockChainer& chain, const RawSequence& sequence, Index gulp_nframe);

struct Captured {
  std::vector<RawSequence> sequences;
  CaptureStats stats;
  std::string log;
};

Captured run_capture(const CaptureOptions& options);
/// By way of a pcap file, which keeps their order and their lengths.
Captured run_capture(CaptureOptions options, const std::vector<std::string>& datagrams);
/// The packets, end to end.
std::string transmitted(const RawSequence& sequence, TransmitOptions options,
                        Index gulp_nframe = 7);

}  // namespace bifrost::test
