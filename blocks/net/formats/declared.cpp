// A format that a YAML file declares.

#include <bifrost/blocks/net/formats/declaration.hpp>
#include <bifrost/blocks/net/formats/grids.hpp>
#include <bifrost/blocks/net/formats/makers.hpp>
#include <bifrost/blocks/net/formats/spead_heaps.hpp>
#include <bifrost/blocks/net/formats/spead_packet.hpp>
#include <bifrost/blocks/net/placement.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail::net {
namespace {

using Marks = Declaration::Marks;

/// Lets a narrow counter run on past its wrap.
class Unwrapper {
 public:
  /// `clock` is the time in counts, from any origin, where another field tells it.
  Index operator()(Word value, int nbit, double clock) {
    if (!anchor_) anchor_ = previous_ = {static_cast<Index>(value), clock};
    const Index expected = anchor_->count_at(clock);
    const Index nearest =
        expected + (static_cast<Index>((value - expected) << (64 - nbit)) >> (64 - nbit));
    const Mark own{nearest < 0 ? static_cast<Index>(value) : nearest, clock};
    // It takes a run of packets to move the anchor, and a longer one to move it far.
    const Index near = Index{1} << std::max(0, nbit - 3);
    run_length_ = std::abs(own.count - previous_.count) < near ? run_length_ + 1 : 1;
    if (run_length_ >= (std::abs(own.count - expected) < 2 * near ? 2 : 8)) anchor_ = own;
    previous_ = own;
    return own.count;
  }

 private:
  struct Mark {
    Index count = 0;
    double clock = 0;
    Index count_at(double now) const {
      return static_cast<Index>(std::clamp(now - clock, -1e17, 1e17)) +
             std::min(count, Index{1} << 61);
    }
  };

  std::optional<Mark> anchor_;
  Mark previous_;
  Index run_length_ = 0;
};

class Declared final : public PacketFormat {
 public:
  explicit Declared(FormatSettings settings)
      : PacketFormat(std::move(settings)), own_(Declaration::read(settings_.name)) {
    concerning(settings_.name, [&] { prepare(); });
    settings_.name = own_.name;
  }

  void check_for_reading() const override {
    if (!own_.source && nsrc() > 1)
      fail("{} has no source field, but nsrc is {}", own_.name, nsrc());
    const Layout layout = layout_for(nsrc());
    if (!Placement(layout.header, layout.extent).has_whole_bytes() ||
        layout.header.frame_nbit() % 8 != 0)
      fail("{}: the sources' samples would share bytes: lay them along the first axis", own_.name);
  }

  Verdict decode(Bytes bytes, Packet& packet) override {
    spead::View heap;
    if (own_.is_spead && packet.memo < 0) remember_if_first(bytes);
    if (const Verdict verdict = open(bytes, heap, packet); verdict != Verdict::data) return verdict;
    bool whole = true;
    const auto read = [&](const Locator& where) { return value_of(where, bytes, heap, whole); };
    for (const Locator& constant : own_.constants)
      whole = read(constant) == constant.first && whole;

    const Word source = own_.source ? read(*own_.source) - own_.source->first : 0;
    const Word time = own_.time ? read(*own_.time) : 0;
    const Word number = own_.sequence ? read(*own_.sequence) : 0;
    const Word channel = own_.channel ? read(*own_.channel) : 0;
    if (!whole) return Verdict::bad_header;

    if (own_.source && source % own_.source->step != 0) return Verdict::unknown_source;
    packet.source = own_.source ? static_cast<Index>(source / own_.source->step) : 0;

    packet.step = step_;
    if (!own_.sequence) {
      packet.count = unwrapped(time, *own_.time, 0, packet);
    } else if (own_.marks == Marks::reset) {
      if (number - own_.sequence->first >= counts_per_tick_ ||
          __builtin_mul_overflow(time, counts_per_tick_, &packet.count))
        return Verdict::bad_header;
      packet.count += number - own_.sequence->first;
    } else {
      packet.count = unwrapped(number, *own_.sequence, time, packet) - own_.sequence->first;
    }
    packet.setup = {own_.marks == Marks::start ? time : 0, channel - packet.source * source_nchan_};
    return Verdict::data;
  }

  Layout describe(const Opening& opening) const override {
    Layout layout = layout_for(nsrc());
    Clock clock = this->clock();
    if (own_.marks == Marks::start) clock.epoch += opening.packet.setup[0] / own_.ticks_per_second;
    if (own_.marks == Marks::packet && own_.time && own_.sequence)
      clock.epoch += origin_of(opening);
    layout.header.axes[0] = clock.axis(opening.packet.count, Rational(step_) / layout.extent[0]);
    if (own_.channel) {
      Scale& band = *layout.header.axis("freq").scale;
      band.offset = band.at(static_cast<Index>(opening.packet.setup[1]));
    }
    return layout;
  }

  Index length_of(Bytes ahead) const override {
    if (own_.is_spead) return spead::length_of(ahead);
    const auto matches = [&](const Locator& each) { return each.field(ahead) == each.first; };
    if (std::ssize(ahead) < own_.header_nbyte || !std::ranges::all_of(own_.constants, matches))
      return 0;
    return own_.header_nbyte + payload_nbyte_ + own_.trailer_nbyte;
  }

  std::optional<DType> dtype() const override { return own_.dtype; }

  Sending plan(const Header& input) override {
    const Layout one = layout_for(1);
    const Arrangement axes = arranged(input, one.header.labels());
    for (std::size_t i = 1; i < one.header.axes.size(); ++i) {
      if (!own_.source || one.header.axes[i].label != own_.source_axis)
        require_length(axes.header().axes[i], one.extent[static_cast<int>(i)]);
    }
    const Stamps stamps = stamps_for(axes.header(), one.extent[0]);
    Sending sending{.axes = axes,
                    .extent = one.extent,
                    .header_nbyte = own_.header_nbyte,
                    .recode = one.recode,
                    .trailer_nbyte = own_.trailer_nbyte};
    sending.write_header = [this, stamps](const Slot& slot, std::byte* header) {
      for_each_value(stamps, slot,
                     [&](const Locator& where, Word value) { where.field.put(header, value); });
    };
    if (!own_.is_spead) return sending;

    Index nitem = 1;
    for_each_value(stamps, {}, [&](const Locator& where, Word) {
      nitem += where.item != spead::heap_counter_id ? 1 : 0;
    });
    sending.header_nbyte = spead::header_nbyte(nitem);
    sending.part_nbyte = 8192;
    sending.write_header = [this, stamps, nsource = Placement(axes.header(), one.extent).nsource(),
                            items = std::vector<spead::Item>()](const Slot& slot,
                                                                std::byte* header) mutable {
      Word heap = 1 + slot.set * nsource + slot.source;
      items.assign(1, {spead::samples_id, 0, false});
      for_each_value(stamps, slot, [&](const Locator& where, Word value) {
        if (where.item == spead::heap_counter_id)
          heap = value;
        else
          items.push_back({*where.item, value});
      });
      spead::write_header(header, heap, payload_nbyte_, slot.bytes, items);
    };
    return sending;
  }

 private:
  /// What the fields of a sequence's first packet hold.
  struct Stamps {
    Word count = 0;
    Word start = 0;
    Word channel = 0;
  };

  void prepare() {
    if (settings_.sample_rate) own_.sample_rate = settings_.sample_rate;
    if (settings_.epoch) own_.epoch = settings_.epoch;
    if (settings_.src0 && own_.source) own_.source->first = *settings_.src0;
    Shape shape;
    for (Axis& axis : own_.axes) {
      shape.push_back(axis.length);
      if (axis.label == "time") nsample_ = axis.length;
      if (axis.label != "freq") continue;
      if (own_.channel && own_.source_axis == "freq") source_nchan_ = axis.length;
      if (axis.scale && settings_.first_mhz)
        axis.scale->offset = convert_unit(*settings_.first_mhz, "MHz", axis.unit);
    }
    payload_nbyte_ = nbyte_of(own_.dtype, shape);
    if (own_.sequence) step_ = own_.sequence->step;
    if (!own_.time) return;
    if (!own_.sample_rate) fail("a time field needs a sample_rate");
    const Rational ticks = own_.ticks_per_second * nsample_ / *own_.sample_rate;
    if (!own_.sequence) {
      if (ticks.denominator() != 1)
        fail("a packet lasts {} ticks, which is not whole: add a sequence field",
             ticks.to_double());
      step_ = ticks.floor();
    } else if (own_.marks == Marks::reset) {
      if (ticks.numerator() != 1)
        fail("a tick holds {} packets, which is not whole", (1 / ticks).to_double());
      counts_per_tick_ = (step_ / ticks).floor();
    } else if (own_.marks == Marks::packet && 4 * step_ / ticks < own_.sequence->field.largest()) {
      tick_ncount_ = (step_ / ticks).to_double();
    }
  }

  Word unwrapped(Word value, const Locator& counter, Word time, Packet& packet) {
    if (counter.field.nbit >= 60) return value;
    if (packet.memo < 0)
      packet.memo = unwrap_(value, counter.field.nbit, static_cast<double>(time) * tick_ncount_);
    return packet.memo;
  }

  Clock clock() const {
    Clock result{own_.epoch.value_or(0)};
    if (own_.sample_rate) result.rate = *own_.sample_rate * step_ / nsample_;
    return result;
  }

  // Samples that are the payload's slowest axis become frames, unless they would share bytes.
  Layout layout_for(Index nsource) const {
    const bool is_flat = own_.axes[0].label == "time" && payload_nbyte_ % nsample_ == 0 &&
                         (!own_.is_spead || !own_.source || nsample_ == 1);
    Layout layout{{own_.dtype, {{"time"}}}, {is_flat ? nsample_ : 1}};
    if (own_.source && std::ranges::count(own_.axes, own_.source_axis, &Axis::label) == 0) {
      layout.header.axes.push_back({own_.source_axis, nsource});
      layout.extent.push_back(1);
    }
    for (Axis axis : std::span(own_.axes).subspan(is_flat ? 1 : 0)) {
      layout.extent.push_back(axis.length);
      if (axis.label == own_.source_axis) axis.length *= nsource;
      if (std::ssize(axis.names) != axis.length) axis.names.clear();
      if (axis.label == "time") {
        axis.label = "fine_time";
        if (own_.sample_rate)
          axis = {axis.label, axis.length, Scale{0, 1 / *own_.sample_rate}, "s"};
      }
      if (axis.label == "freq" && axis.scale && axis.scale->step < 0) layout.header.sideband = -1;
      layout.header.axes.push_back(axis);
    }
    layout.recode = own_.dtype.component_nbit() < 8
                        ? (own_.low_bits_first ? bit_swapper(own_.dtype) : nullptr)
                    : own_.big_endian ? byte_swapper(own_.dtype)
                                      : nullptr;
    return layout;
  }

  Verdict open(Bytes bytes, spead::View& heap, Packet& packet) const {
    if (!own_.is_spead) {
      if (std::ssize(bytes) != own_.header_nbyte + payload_nbyte_ + own_.trailer_nbyte)
        return Verdict::wrong_size;
      packet.payload = bytes.subspan(own_.header_nbyte, payload_nbyte_);
      return Verdict::data;
    }
    if (const Verdict verdict = heap.parse(bytes); verdict != Verdict::data) return verdict;
    if (heap.nbyte != std::ssize(bytes)) return Verdict::wrong_size;
    if (!heaps_.find_samples(heap, packet)) return Verdict::control;
    if (heap.nitem() == spead::nplacing_item) heaps_.lend_items(heap);
    return packet.whole_nbyte == payload_nbyte_ ? Verdict::data : Verdict::wrong_size;
  }

  void remember_if_first(Bytes bytes) {
    spead::View heap;
    heap.parse(bytes);
    if (heap.offset == 0 && (heap.has_descriptors || std::ssize(heap.payload) < heap.heap_nbyte))
      heaps_.remember(heap);
  }

  static Word value_of(const Locator& where, Bytes bytes, const spead::View& heap, bool& found) {
    if (!where.item) return where.field(bytes);
    const auto item = heap.find(*where.item);
    found = found && item && item->is_immediate;
    return item ? item->value : 0;
  }

  // The time of count 0, as most of the packets have it.
  Rational origin_of(const Opening& opening) const {
    std::vector<Rational> origins;
    for (std::size_t i = 0; i < opening.members.size(); ++i) {
      const Bytes bytes = opening.members[i];
      spead::View heap;
      Packet unused;
      bool found = open(bytes, heap, unused) == Verdict::data;

      origins.push_back(value_of(*own_.time, bytes, heap, found) / own_.ticks_per_second -
                        Rational(opening.counts[i]) / *clock().rate);
    }
    std::sort(origins.begin(), origins.end());
    const Rational spread = origins[origins.size() * 3 / 4] - origins[origins.size() / 4];
    if (origins.size() >= 8 && spread > 2 / own_.ticks_per_second + 2 * step_ / *clock().rate)
      warn(
          "{}: the time field strays from the sequence field by {:.3g} s within {} packets: is "
          "sample_rate right?",
          own_.name, spread.to_double(), origins.size());
    return origins[origins.size() / 2];
  }

  Stamps stamps_for(const Header& header, Index nframe) const {
    Stamps stamps;
    if (Clock own_clock = clock(); own_clock.rate) {
      own_clock.require_ticks(header, nframe, step_);
      if (own_.marks == Marks::start) {
        stamps.start =
            ((times_of(header, own_.name).offset - own_clock.epoch) * own_.ticks_per_second)
                .floor();
        own_clock.epoch += stamps.start / own_.ticks_per_second;
      }
      stamps.count = own_clock.first_count(header);
    }
    if (own_.channel) {
      const Scale band = layout_for(1).header.axis("freq").scale_in("MHz");
      stamps.channel = Channels{band.offset, band.step}.first_of(header.axis("freq"));
    }
    const std::optional<Locator>& counter = own_.time ? own_.time : own_.sequence;
    if (own_.marks == Marks::packet &&
        (own_.time && own_.sequence ? tick_of(stamps.count) : stamps.count) >
            counter->field.largest())
      fail("the stream starts too long after the epoch for the {} field: give epoch_utc",
           counter->field.name);
    return stamps;
  }

  Word tick_of(Word count) const { return (count / *clock().rate * own_.ticks_per_second).floor(); }

  template <class Visit>
  void for_each_value(const Stamps& stamps, const Slot& slot, const Visit& visit) const {
    for (const Locator& constant : own_.constants) visit(constant, constant.first);
    if (own_.source) visit(*own_.source, own_.source->first + slot.source * own_.source->step);
    if (own_.channel) visit(*own_.channel, stamps.channel + slot.source * source_nchan_);
    const Word count = stamps.count + slot.set * step_;
    if (!own_.sequence) return visit(*own_.time, count & own_.time->field.largest());
    const bool resets = own_.marks == Marks::reset;
    visit(*own_.sequence, (own_.sequence->first + (resets ? count % counts_per_tick_ : count)) &
                              own_.sequence->field.largest());
    if (own_.time)
      visit(*own_.time, resets                       ? count / counts_per_tick_
                        : own_.marks == Marks::start ? stamps.start
                                                     : tick_of(count));
  }

  Declaration own_;
  Index payload_nbyte_ = 0;
  Index nsample_ = 1;
  /// How far the channel field moves on from one source to the next.
  Index source_nchan_ = 0;
  Word step_ = 1;
  Word counts_per_tick_ = 1;
  /// 0 unless the time field is fine enough to tell how often the sequence field has wrapped.
  double tick_ncount_ = 0;
  Unwrapper unwrap_;
  spead::Heaps heaps_;
};

}  // namespace

std::unique_ptr<PacketFormat> make_declared(FormatSettings settings) {
  return std::make_unique<Declared>(std::move(settings));
}

}  // namespace bifrost::detail::net
