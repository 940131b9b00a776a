#pragma once

#include <bifrost/blocks/net/packet_format.hpp>
#include <filesystem>

namespace bifrost::detail::net {

/// A number in a packet: at a fixed place, or in an immediate item of SPEAD.
struct Locator {
  Field field{};
  std::optional<Word> item{};
  /// Its values are `first`, `first + step`, and so on.
  Word first = 0;
  Word step = 1;
};

/// A packet format as a YAML file gives it. docs/packet-formats.md has the keys.
struct Declaration {
  /// What the time field gives the time of.
  enum class Marks : std::uint8_t { packet, start, reset };

  std::string name{};
  bool is_spead = false;
  Index header_nbyte = 0;
  Index trailer_nbyte = 0;
  /// With the value in `first`.
  std::vector<Locator> constants{};
  std::optional<Locator> sequence{};
  std::optional<Locator> source{};
  std::optional<Locator> time{};
  std::optional<Locator> channel{};
  Marks marks = Marks::packet;
  Rational ticks_per_second = 1;
  std::optional<Rational> epoch{};
  std::optional<Rational> sample_rate{};

  DType dtype{};
  bool big_endian = false;
  bool low_bits_first = false;
  /// Of one payload, slowest first.
  std::vector<Axis> axes{};
  /// The axis that the sources make longer, or else a new one.
  std::string source_axis = "source";

  static Declaration read(const std::filesystem::path& file);
};

}  // namespace bifrost::detail::net
