#pragma once

#include <bifrost/blocks/files/guppi/cards.hpp>
#include <bifrost/core/header/rational.hpp>

namespace bifrost::detail::guppi {

/// What must stay the same throughout a scan.
struct Geometry {
  Index nchan = 0;
  Index npol = 0;
  int nbit = 0;
  bool time_slowest = false;
  /// The samples at the end of a block that the next repeats.
  Index overlap = 0;
  /// In MHz and seconds.
  Rational first_frequency;
  Rational channel_width;
  Rational sample_time;

  Index sample_nbit() const { return nchan * npol * 2 * nbit; }
  bool operator==(const Geometry&) const = default;
};

struct BlockEntry {
  std::size_t file = 0;
  Index data_offset = 0;
  /// From the start of the recording.
  Index first_sample = 0;
  Index nsample = 0;

  Index end_sample() const { return first_sample + nsample; }
};

/// The most blocks in a row that may be missing. A longer jump is taken for a damaged header.
inline constexpr Index most_missing_blocks = 4096;

/// Where the whole blocks of one file are, and which samples they hold.
struct BlockIndex {
  explicit BlockIndex(const InputFile& file);

  Cards first_cards;
  Geometry geometry;
  /// Of the first block, even if it is incomplete.
  Index block_nsample = 0;
  /// In Unix seconds: of the scan, and of this file.
  std::optional<Rational> scan_start;
  Rational start;
  /// The first PKTIDX, and what each step of it stands for: 0 if that is unknown.
  Index first_packet = 0;
  Rational samples_per_packet;
  std::vector<BlockEntry> blocks;
};

}  // namespace bifrost::detail::guppi
