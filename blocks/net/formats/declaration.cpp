#include <bifrost/blocks/net/formats/declaration.hpp>
#include <bifrost/blocks/net/formats/spead_packet.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/header/yaml.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost::detail::net {
namespace {

std::endian byte_order(const Yaml& order, std::endian fallback) {
  if (!order) return fallback;
  return order.choice({"big", "little"}) == 0 ? std::endian::big : std::endian::little;
}

Rational positive(const Yaml& value) {
  if (value.number() <= 0) value.refuse("it must be above 0");
  return value.number();
}

// Puts the line in front of an error from elsewhere.
template <class Read>
auto read_text(const Yaml& value, const Read& read) {
  const std::string text = value.text();
  try {
    return read(text);
  } catch (const Error& error) {
    value.refuse(error.what());
  }
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : top_(Yaml::load(file)) {
    top_.allow({"name", "protocol", "header_bytes", "trailer_bytes", "byte_order", "constants",
                "sequence", "source", "time", "channel", "sample_rate", "epoch_utc", "payload"});
    result.name = top_["name"] ? top_["name"].text() : file.stem().string();
    result.is_spead = top_["protocol"] && top_["protocol"].choice({"udp", "spead"}) == 1;
    if (result.is_spead) {
      for (const char* key : {"header_bytes", "trailer_bytes"}) {
        if (top_[key]) top_[key].refuse("SPEAD packets give their own sizes");
      }
    } else {
      result.header_nbyte = static_cast<Index>(top_["header_bytes"].whole(1, largest_packet_nbyte));
    }
    if (const Yaml size = top_["trailer_bytes"])
      result.trailer_nbyte = static_cast<Index>(size.whole(0, largest_packet_nbyte));
    if (const Yaml rate = top_["sample_rate"]) result.sample_rate = positive(rate);
    if (const Yaml epoch = top_["epoch_utc"]) result.epoch = read_text(epoch, parse_utc);
    read_payload(top_["payload"]);
    read_fields();
  }

  Declaration result;

 private:
  Locator locator(const Yaml& entry, std::string_view name, std::vector<std::string> keys) const {
    Locator found{{name}};
    if (result.is_spead) {
      keys.emplace_back("item");
      found.item = entry.allow(keys)["item"].whole(1, 0x7FFF);
      found.field.nbit = 48;
    } else {
      keys.insert(keys.begin(), {"offset", "width", "byte_order", "lowest_bit", "bits"});
      const auto width = static_cast<int>(entry.allow(keys)["width"].whole(1, 8));
      const auto offset = static_cast<int>(entry["offset"].whole(0, largest_packet_nbyte));
      if (offset + width > result.header_nbyte)
        entry.refuse(fmt::format("it ends at byte {}, past the header's {}", offset + width,
                                 result.header_nbyte));
      const int shift =
          entry["lowest_bit"] ? static_cast<int>(entry["lowest_bit"].whole(0, 8 * width - 1)) : 0;
      const int nbit = entry["bits"] ? static_cast<int>(entry["bits"].whole(1, 8 * width - shift))
                                     : 8 * width - shift;
      const std::endian usual = byte_order(top_["byte_order"], std::endian::big);
      found.field = {name, offset, width, byte_order(entry["byte_order"], usual), shift, nbit};
    }
    if (entry["first"]) found.first = entry["first"].whole(0, found.field.largest());
    if (entry["step"]) found.step = entry["step"].whole(1, Word{1} << 48);
    return found;
  }

  void read_fields() {
    for (const Yaml& entry : top_["constants"].items()) {
      Locator& constant = result.constants.emplace_back(locator(entry, "constant", {"value"}));
      constant.first = entry["value"].whole(0, constant.field.largest());
    }
    if (const Yaml entry = top_["sequence"])
      result.sequence = locator(entry, "sequence", {"first", "step"});
    if (const Yaml entry = top_["source"]) {
      result.source = locator(entry, "source", {"first", "step", "axis"});
      if (entry["axis"]) result.source_axis = entry["axis"].text();
      if (result.source_axis == "time" || result.source_axis == "fine_time")
        entry["axis"].refuse("sources cannot lie along time");
      if (result.is_spead &&
          find_axis(result.source_axis) >
              (result.axes[0].label == "time" && result.axes[0].length == 1 ? 1 : 0))
        entry["axis"].refuse("heaps can be joined only along their first axis, or a new one");
    }
    if (const Yaml entry = top_["time"]) {
      result.time = locator(entry, "time", {"ticks_per_second", "marks"});
      if (entry["ticks_per_second"]) result.ticks_per_second = positive(entry["ticks_per_second"]);
      if (entry["marks"])
        result.marks =
            static_cast<Declaration::Marks>(entry["marks"].choice({"packet", "start", "reset"}));
      if (!result.sequence && result.marks != Declaration::Marks::packet)
        entry["marks"].refuse("this needs a sequence field");
    }
    if (!result.sequence && !result.time)
      top_.refuse("packets need a sequence field or a time field");
    if (const Yaml entry = top_["channel"]) {
      result.channel = locator(entry, "channel", {});
      const Index freq = find_axis("freq");
      if (freq < 0 || !result.axes[freq].scale)
        entry.refuse("this needs a freq axis with a first and a step");
    }
  }

  Index find_axis(const std::string& label) const {
    const auto found = std::ranges::find(result.axes, label, &Axis::label);
    return found == result.axes.end() ? -1 : found - result.axes.begin();
  }

  void read_axis(const Yaml& entry) {
    entry.allow({"label", "length", "first", "step", "unit", "names"});
    Axis axis{entry["label"].text(),
              static_cast<Index>(entry["length"].whole(1, spead::largest_heap_nbyte))};
    if (find_axis(axis.label) >= 0)
      entry.refuse(fmt::format("there already is an axis '{}'", axis.label));
    if (axis.label == "fine_time")
      entry.refuse("call the axis of samples 'time', wherever it lies");
    if (entry["first"] || entry["step"]) {
      if (axis.label == "time") entry.refuse("times come from sample_rate and epoch_utc");
      axis.scale = {entry["first"].number(), entry["step"].number()};
      axis.unit = entry["unit"] ? entry["unit"].text() : axis.label == "freq" ? "MHz" : "";
      if (axis.label == "freq" && (!is_frequency_unit(axis.unit) || axis.scale->step == 0))
        entry.refuse("freq needs a unit such as MHz, and a step that is not 0");
    }
    for (const Yaml& name : entry["names"].items()) axis.names.push_back(name.text());
    if (entry["names"] && std::ssize(axis.names) != axis.length)
      entry["names"].refuse(
          fmt::format("there are {} for a length of {}", axis.names.size(), axis.length));
    result.axes.push_back(std::move(axis));
  }

  void read_payload(const Yaml& payload) {
    payload.allow({"dtype", "byte_order", "packing", "axes"});
    result.dtype = read_text(payload["dtype"],
                             [](const std::string& name) { return DType(lower_case(name)); });
    result.big_endian = byte_order(payload["byte_order"], std::endian::little) == std::endian::big;
    result.low_bits_first =
        payload["packing"] && payload["packing"].choice({"high_first", "low_first"}) == 1;
    const std::vector<Yaml> axes = payload["axes"].items();
    if (axes.empty() || std::ssize(axes) > max_rank - 2)
      payload["axes"].refuse(fmt::format("give from 1 to {} axes", max_rank - 2));
    const Index most_nbyte =
        result.is_spead ? spead::largest_heap_nbyte
                        : largest_packet_nbyte - result.header_nbyte - result.trailer_nbyte;
    Rational nbyte(result.dtype.element_nbit(), 8);
    for (const Yaml& entry : axes) {
      read_axis(entry);
      nbyte *= result.axes.back().length;
      if (nbyte > most_nbyte)
        entry.refuse(fmt::format("the payload passes {} bytes, the most that fit", most_nbyte));
    }
    if (nbyte.denominator() != 1)
      payload.refuse(fmt::format("it has {} bytes, which is not whole", nbyte.to_double()));
  }

  Yaml top_;
};

}  // namespace

Declaration Declaration::read(const std::filesystem::path& file) {
  return concerning(file.string(), [&] { return Reader(file).result; });
}

}  // namespace bifrost::detail::net
