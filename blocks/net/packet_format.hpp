#pragma once

#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/net/field.hpp>
#include <functional>
#include <memory>

namespace bifrost::detail::net {

/// What the user says about a format.
struct FormatSettings {
  std::string name{};
  /// The numbers in a name such as "ibeam2_184".
  std::optional<Index> variant{};
  std::optional<Index> size{};
  std::optional<Index> nsrc{};
  std::optional<Index> src0{};
  std::optional<Rational> sample_rate{};
  std::optional<Rational> epoch{};
  std::optional<Rational> first_mhz{};
};

enum class Verdict : std::uint8_t {
  data,
  control,
  /// It can be placed only once `learn` has seen more.
  undetermined,
  wrong_size,
  bad_header,
  unknown_source,
  flagged,
};

/// What a header says of where its payload belongs.
struct Packet {
  /// -1 when a packet is first decoded, and afterwards what the format left there. What depends on
  /// the packets before it belongs here, because a held packet is decoded again after later ones.
  Index memo = -1;
  /// The sequence number is `count / step`.
  Word count = 0;
  Word step = 1;
  /// Checked against nsrc by the caller.
  Index source = 0;
  /// All else that the packets of one sequence must agree on, besides their size.
  std::array<Word, 3> setup{};
  /// For sources in groups that are tuned apart: the group, and its tuning.
  int band = 0;
  Word tuning = 0;
  Bytes payload{};
  /// For a payload that is a part: its place in the whole, and the size of that.
  Index offset = 0;
  Index whole_nbyte = 0;
};

using Tunings = std::array<std::optional<Word>, 2>;

/// The packets with which a sequence starts.
struct Opening {
  /// One of them, with the count of the first set.
  Packet packet{};
  /// That one comes first.
  std::vector<Bytes> members{};
  /// Of each of those.
  std::vector<Word> counts{};
  Tunings tunings{};
};

/// Turns samples, in place, from how they travel into how the stream has them, or back.
using Recode = void (*)(std::span<std::byte> samples);

struct Layout {
  Header header{};
  /// What one source holds of one set.
  Shape extent{};
  Recode recode = nullptr;
  /// Where sources are tuned in groups: how many are in each.
  Index band_nsource = 0;
};

/// One packet of a stream that is being sent.
struct Slot {
  /// From the start of the sequence.
  Index set = 0;
  Index source = 0;
  /// Its part of the source's payload.
  Range bytes{};
};

/// How one sequence is sent.
struct Sending {
  /// The stream's axes in the order in which they travel.
  Arrangement axes{};
  Shape extent{};
  Index header_nbyte = 0;
  /// The header starts as zeros.
  std::function<void(const Slot& slot, std::byte* header)> write_header{};
  Recode recode = nullptr;
  /// If positive, a larger payload is cut into parts.
  Index part_nbyte = 0;
  /// Zeros after the payload.
  Index trailer_nbyte = 0;
  /// Packets without samples: one to send first and then now and again, and one to end the stream.
  Buffer announcement{};
  Buffer farewell{};
};

/// The fields of one header as the caller counts them, for a program that has no stream header.
struct RawFields {
  Word sequence = 0;
  Index source = 0;
  Word frame_count = 0;
  Index nsrc = 0;
  Index nchan = 0;
  Index chan0 = 0;
  Word tuning = 0;
  Index gain = 0;
  Index decimation = 0;
};

struct RawSending {
  Index header_nbyte = 0;
  Index payload_nbyte = 0;
  /// The header starts as zeros.
  std::function<void(const RawFields& fields, std::byte* header)> write_header{};
};

/// The description of a format, for both directions.
class PacketFormat {
 public:
  explicit PacketFormat(FormatSettings settings) : settings_(std::move(settings)) {}
  virtual ~PacketFormat() = default;
  PacketFormat(const PacketFormat&) = delete;
  PacketFormat& operator=(const PacketFormat&) = delete;

  /// Throws if the settings will not do for reading.
  virtual void check_for_reading() const {}
  /// A packet may be decoded more than once. What it sets in `packet` for one, it must set for all.
  virtual Verdict decode(Bytes bytes, Packet& packet) = 0;
  /// Works out what single packets do not say, from a run that fits no sequence yet.
  virtual void learn(std::span<const Bytes> /*run*/) {}
  /// What to tell the user if packets stay undetermined.
  virtual std::string lack() const { return "too few came to tell what they hold"; }
  /// For a packet that it has refused: why, if it can say more than the verdict does.
  virtual std::string objection(Bytes /*bytes*/) const { return ""; }
  virtual Layout describe(const Opening& opening) const = 0;
  /// Where packets lie end to end: the length of the first, or 0 if none starts there.
  virtual Index length_of(Bytes ahead) const = 0;

  /// The type that it carries, if only one.
  virtual std::optional<DType> dtype() const { return std::nullopt; }
  /// Called for each sequence in turn. Throws if the format cannot carry it.
  virtual Sending plan(const Header& input) = 0;
  /// Throws if the format cannot be sent that way.
  virtual RawSending plan_raw() const;

  const FormatSettings& settings() const { return settings_; }

 protected:
  Index nsrc() const { return settings_.nsrc.value_or(1); }
  Index src0(Index usual = 0) const { return settings_.src0.value_or(usual); }
  /// The numbers in the name. These throw if they are not there.
  Index named_size() const;
  Index named_variant() const;
  /// Checks the type, and finds the axes.
  Arrangement arranged(const Header& input, const std::vector<std::string>& labels) const;
  /// The channels in a packet, where the sources are `ngroup` groups that each split the band.
  Index packet_nchan(Index nchan, Index channel_nbyte, Index ngroup = 1) const;

  FormatSettings settings_;
};

/// `settings.name` is a built-in format, with any numbers after it, or a YAML file.
std::unique_ptr<PacketFormat> make_format(FormatSettings settings);
std::vector<std::string> format_names();

FormatSettings checked_settings(std::string format, std::optional<Index> nsrc,
                                std::optional<Index> src0, std::optional<double> sample_rate,
                                const std::string& epoch_utc, std::optional<double> first_mhz);

/// From the options of capture or of transmission.
template <class Options>
std::unique_ptr<PacketFormat> format_for(const Options& options) {
  return make_format(checked_settings(options.format, options.nsrc, options.src0,
                                      options.sample_rate, options.epoch_utc, options.first_mhz));
}

}  // namespace bifrost::detail::net
