#include <algorithm>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/tests/support/checks.hpp>
#include <bifrost/tests/support/packets.hpp>
#include <fstream>

namespace bifrost::test {

std::string little(int nbyte, std::uint64_t value) {
  std::string bytes;
  for (int i = 0; i < nbyte; ++i, value >>= 8) bytes += static_cast<char>(value & 255);
  return bytes;
}

std::string big(int nbyte, std::uint64_t value) {
  std::string bytes = little(nbyte, value);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string pattern(Index nbyte, Index number, Index source) {
  std::minstd_rand random(1 + (number % 1'000'003) * 1009 + source);
  std::string bytes(nbyte, 0);
  for (char& byte : bytes) byte = static_cast<char>(1 + random() % 255);
  return bytes;
}

bool RawSequence::is_flagged(const Shape& position) const {
  return std::ranges::any_of(gaps, [&](const Gap& gap) {
    for (int axis = 0; axis < position.rank(); ++axis) {
      if (position[axis] < gap.box.begin[axis] || position[axis] >= gap.box.end(axis)) return false;
    }
    return true;
  });
}

void RawCollector::on_data(const ReadGulp& in) {
  RawSequence& sequence = sequences.back();
  sequence.bytes.append(reinterpret_cast<const char*>(in.data().data()), in.data().nbyte());
  sequence.gaps.insert(sequence.gaps.end(), in.gaps().begin(), in.gaps().end());
}

void add_raw_source(BlockChainer& chain, const RawSequence& sequence, Index gulp_nframe) {
  Header header = sequence.header;
  header.gulp_nframe = gulp_nframe;
  chain.source(header, [sequence](WriteGulp& out) {
    const Range frames{out.first_frame(),
                       std::min(out.first_frame() + out.nframe(), sequence.nframe())};
    const Index frame_nbyte = sequence.header.frame_nbit() / 8;
    sequence.bytes.copy(reinterpret_cast<char*>(out.data().data()), frames.size() * frame_nbyte,
                        frames.begin * frame_nbyte);
    std::vector<Gap> gaps;
    for (const Gap& gap : sequence.gaps) detail::append_gap(gaps, gap, 0, frames);
    for (const Gap& gap : gaps) out.flag(gap);
    return frames.size();
  });
}

Captured run_capture(const CaptureOptions& options) {
  const CapturedLog log;
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  const Capture& capture = chain.blocks.capture(options);
  const auto& collector = chain.add<RawCollector>();
  pipeline.run();
  return {collector.sequences, capture.stats(), log.text()};
}

Captured run_capture(CaptureOptions options, const std::vector<std::string>& datagrams) {
  const TemporaryFolder folder;
  options.pcap = folder.path() + "/packets.pcap";
  options.ports = {4000};
  std::ofstream file(options.pcap, std::ios::binary);
  constexpr int raw_ip = 101;
  file << little(4, 0xA1B2C3D4) << little(2, 2) << little(2, 4) << little(8, 0)
       << little(4, 1 << 17) << little(4, raw_ip);
  for (const std::string& datagram : datagrams) {
    const std::size_t nbyte = 28 + datagram.size();
    file << little(8, 0) << little(4, nbyte) << little(4, nbyte);
    file << big(2, 0x4500) << big(2, nbyte) << big(4, 0) << big(4, 0x40110000)
         << big(8, 0x7F0000017F000001);
    file << big(2, 1) << big(2, 4000) << big(2, nbyte - 20) << big(2, 0) << datagram;
  }
  file.close();
  return run_capture(options);
}

std::string transmitted(const RawSequence& sequence, TransmitOptions options, Index gulp_nframe) {
  const TemporaryFolder folder;
  options.file = folder.path() + "/packets.bin";
  Pipeline pipeline;
  BlockChainer chain(pipeline);
  add_raw_source(chain, sequence, gulp_nframe);
  chain.blocks.transmit(options);
  pipeline.run();
  return file_contents(options.file);
}

}  // namespace bifrost::test
