// Capture into a byte ring, a buffer at a time, as the original's capture classes have it.

#include <bifrost/blocks/net/capture/capture_logs.hpp>
#include <bifrost/blocks/net/capture/reporter.hpp>
#include <bifrost/blocks/net/capture/sorter.hpp>
#include <bifrost/blocks/pipeline/run/host_stage.hpp>
#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/python/bindings/parts.hpp>
#include <bifrost/rings/writer.hpp>

namespace bifrost::python {
namespace {

namespace net = detail::net;
using SteadyClock = std::chrono::steady_clock;

enum class Event : std::uint8_t {
  /// The time is up, and no packet came.
  silence,
  packets,
  /// `begin_sequence` must follow.
  sequence,
  buffer,
  /// All that had come is in the ring, and its sequence has ended.
  end,
};

/// Puts one sequence's sets in the ring, from a number that need not be that of the first.
class SetWriter {
 public:
  SetWriter(RingWriter& writer, net::Window& window, Index buffer_nset, bool on_gpu, bool is_raw)
      : writer_(writer),
        window_(window),
        buffer_nset_(buffer_nset),
        is_raw_(is_raw),
        next_(window.first()) {
    if (on_gpu) stage_.emplace();
  }

  Index span_nbyte() const {
    return detail::checked_product(buffer_nset_ + window_.width() + 2, set_nbyte());
  }
  /// The number of the next set to leave the window.
  Index next() const { return next_; }
  void start_at(Index number) { start_ = written_ = number; }

  /// How many sets must be ready for `pass_on` to finish a buffer, or what it has to leave out.
  Index nwanted() const {
    return next_ < start_ ? std::min(buffer_nset_, start_ - next_)
                          : buffer_nset_ - (next_ - start_) % buffer_nset_;
  }

  void make_room() {
    while (written_ < next_) pad();
    if (!span_) reserve(span_nbyte());
    window_.attach(memory_, span_nbyte() / set_nbyte() * set_nframe());
  }

  /// Returns whether that gave the ring anything.
  bool pass_on() {
    const Index frame = (next_ - window_.first()) * set_nframe();
    gaps_.clear();
    const Index nset =
        window_.pass_on(
            [&](const Box& box) { flag(box.with(0, box.begin[0] - frame, box.extent[0])); },
            nwanted()) /
        set_nframe();
    const Index nbyte = nset * set_nbyte();
    if (std::exchange(next_, next_ + nset) < start_) {
      std::memmove(memory_, memory_ + nbyte, span_nbyte() - nbyte);
      return false;
    }
    // Doing it twice undoes it.
    if (is_raw_ && window_.layout().recode != nullptr)
      window_.layout().recode({memory_, memory_ + nbyte});
    commit(nset);
    return nset > 0;
  }

 private:
  Index set_nbyte() const { return window_.placement().set_nbyte(); }
  Index set_nframe() const { return window_.placement().nframe(); }

  void reserve(Index nbyte) {
    span_ = writer_.reserve(nbyte);
    memory_ = stage_ ? stage_->reserve(1, nbyte).data : span_->data();
  }

  // The box counts frames from the start of the span.
  void flag(const Box& box) {
    const Header& header = window_.layout().header;
    detail::zero_on_host(ArrayView(memory_, header.dtype, header.shape(box.end(0))).window(box));
    gaps_.push_back(
        {box.with(0, box.begin[0] + (written_ - start_) * set_nframe(), box.extent[0])});
  }

  void commit(Index nset) {
    if (stage_) stage_->upload({span_->data(), span_->stride()}, nset * set_nbyte());
    span_->commit(nset * set_nbyte(), gaps_);
    span_.reset();
    written_ += nset;
  }

  void pad() {
    const Index nset = std::min(buffer_nset_, next_ - written_);
    reserve(nset * set_nbyte());
    gaps_.clear();
    flag(Box::whole(window_.layout().header.shape(nset * set_nframe())));
    commit(nset);
  }

  RingWriter& writer_;
  net::Window& window_;
  Index buffer_nset_;
  bool is_raw_;
  Index next_;
  Index start_ = 0;
  Index written_ = 0;
  std::optional<detail::HostStage> stage_;
  std::optional<WriteSpan> span_;
  std::byte* memory_ = nullptr;
  std::vector<Gap> gaps_;
};

class RingCapture final : public Exclusive {
 public:
  RingCapture(const Ring& ring, const std::string& name, CaptureOptions options, Index buffer_nset)
      : Exclusive(name),
        options_(std::move(options)),
        buffer_nset_(buffer_nset),
        on_gpu_(detail::on_gpu(ring.options().space)),
        reporter_(name) {
    if (buffer_nset < 1 || buffer_nset > 1 << 22)
      detail::fail("a buffer has {} frames, but must have from 1 to 2^22", buffer_nset);
    // As far as the original's two open buffers reach.
    options_.window = std::max<Index>(2 * buffer_nset, net::Pen::restart_nset);
    start_afresh();
  }

  void listen(int socket) { intake_.open(net::udp_receiver(socket)); }
  void sniff(const std::string& interface, Index port, const std::string& filter) {
    options_.sniff = interface;
    options_.ports = {port};
    options_.filter = filter;
    intake_.open(net::pcap_receiver(options_));
  }
  void read(const std::string& file, Index start) {
    alone([&] {
      options_.files = {file};
      intake_.open(net::file_receiver(options_, start));
    });
  }
  /// Last, so that a capture that cannot start leaves the ring as it was.
  void write_to(const Ring& ring) { writer_.emplace(ring); }
  Index position() {
    return alone([&] { return intake_.receiver().position() - intake_.waiting_nbyte(); });
  }

  void drop_unread() {
    alone([&] {
      while (!intake_.empty()) intake_.pop();
    });
  }

  /// With `ending`, it takes no more packets, and goes on to the end of the sequence.
  Event advance(double wait_s, bool ending) {
    return alone([&] {
      const auto deadline = SteadyClock::now() + std::chrono::duration<double>(wait_s);
      for (bool came = false;;) {
        if (const std::optional<Event> event = place_packets()) return *event;
        if (ending || intake_.receiver().has_ended()) {
          settle();
          continue;
        }
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - SteadyClock::now());
        if (came && left.count() <= 0) return Event::packets;
        const bool more = intake_.refill(std::max(left, {}));
        if (intake_.receiver().is_live()) sorter_->keep_patience(SteadyClock::now());
        if (!more && intake_.empty() && intake_.receiver().is_live())
          return came ? Event::packets : Event::silence;
        came = true;
      }
    });
  }

  Dict describe() {
    return from_map(alone([&] {
      const net::Window& window = *sorter_->window();
      const net::Setup& setup = sorter_->setup();
      const auto list = [](const auto& items) { return Value::List(items.begin(), items.end()); };
      return Value::Map{{"first", window.first()},
                        {"follows_on", window.first() == last_end_},
                        {"step", setup.step},
                        {"phase", setup.phase},
                        {"setup", list(setup.words)},
                        {"tunings", Value::List{sorter_->tunings()[0].value_or(0),
                                                sorter_->tunings()[1].value_or(0)}},
                        {"extent", list(window.layout().extent)},
                        {"payload_nbyte", payload_nbyte_},
                        {"header", window.layout().header.to_map()}};
    }));
  }

  void begin_sequence(Index start, std::uint64_t time_tag, const std::string& header) {
    alone([&] {
      constexpr Index ring_nbuffer = 4;
      const net::Window& window = *sorter_->window();
      const Index buffers_nbyte = ring_nbuffer * buffer_nset_ * window.placement().set_nbyte();
      writer_->begin_sequence({.time_tag = time_tag,
                               .header = header,
                               .frame_nbyte = window.layout().header.frame_nbit() / 8},
                              {sets_->span_nbyte(), sets_->span_nbyte() + buffers_nbyte});
      sets_->start_at(start);
      awaits_begin_ = false;
      writer_->allocate();
    });
  }

  /// The next calls of `advance` pass on what there is, whole or not.
  void flush() {
    alone([&] {
      if (!sets_) sorter_->hurry(false);
      is_flushing_ = true;
    });
  }

  /// As the original's log has them, and as the engine counts them.
  std::pair<Dict, Dict> stats(bool at_end) {
    const auto [log, all] = alone([&] {
      if (!awaits_begin_) intake_.receiver().count_losses(stats_);
      stats_.sum_invalid();
      if (sets_ && sorter_->window()->nheard() > 0)
        reporter_.report_sources(*sorter_->window(), stats_);
      reporter_.report_losses(stats_, SteadyClock::now(), at_end);
      return std::pair(net::stats_log(stats_, payload_nbyte_), stats_.to_map());
    });
    return {from_map(log), from_map(all)};
  }

 private:
  void start_afresh() {
    auto format = net::format_for(options_);
    format->check_for_reading();
    is_raw_ = format->settings().name == "vdif";
    sorter_.emplace(std::move(format), options_, intake_, stats_);
    is_finished_ = false;
    last_end_ = -1;
  }

  // Gives nothing once the intake is empty.
  std::optional<Event> place_packets() {
    if (awaits_begin_) return Event::sequence;
    intake_.stop_spooling();
    while (true) {
      if (!sets_) {
        if (sorter_->begin_sequence()) return open_sequence();
        if (is_finished_) {
          start_afresh();
          return Event::end;
        }
        if (sorter_->sort(1)) break;
        continue;
      }
      net::Window& window = *sorter_->window();
      if (window.is_spent()) {
        last_end_ = sets_->next();
        sets_.reset();
        writer_->end_sequence();
        continue;
      }
      sets_->make_room();
      if (!window.is_closed() && sorter_->sort(sets_->nwanted())) {
        if (is_flushing_) sorter_->flush();
        if (!is_flushing_ || window.nready() == 0) break;
      }
      if (sets_->pass_on()) return Event::buffer;
    }
    return std::exchange(is_flushing_, false) ? std::optional(Event::packets) : std::nullopt;
  }

  Event open_sequence() {
    sets_.emplace(*writer_, *sorter_->window(), buffer_nset_, on_gpu_, is_raw_);
    payload_nbyte_ = sorter_->window()->placement().source_nbyte();
    awaits_begin_ = true;
    // Python's callback and the ring's memory take time, in which packets keep coming.
    intake_.start_spooling();
    return Event::sequence;
  }

  void settle() {
    if (sorter_->hurry(true)) return;
    is_finished_ = true;
    try {
      sorter_->finish();
    } catch (const Error& error) {
      if (!intake_.receiver().is_live()) throw;
      detail::warn("{}", error.what());
    }
  }

  void let_go() noexcept override {
    try {
      intake_.stop_spooling();
    } catch (const std::exception& error) {
      detail::warn("{}", error.what());
    }
    intake_.open(nullptr);
    sets_.reset();
    writer_.reset();
  }

  CaptureOptions options_;
  Index buffer_nset_;
  bool on_gpu_;
  bool is_raw_ = false;
  CaptureStats stats_;
  net::Reporter reporter_;
  net::Intake intake_;
  std::optional<net::Sorter> sorter_;
  std::optional<RingWriter> writer_;
  std::optional<SetWriter> sets_;
  Index payload_nbyte_ = 0;
  Index last_end_ = -1;
  bool awaits_begin_ = false;
  bool is_flushing_ = false;
  bool is_finished_ = false;
};

}  // namespace

void bind_capture(nb::module_& module) {
  nb::enum_<Event>(module, "Event")
      .value("SILENCE", Event::silence)
      .value("PACKETS", Event::packets)
      .value("SEQUENCE", Event::sequence)
      .value("BUFFER", Event::buffer)
      .value("END", Event::end);
  nb::class_<RingCapture>(module, "Capture")
      .def(
          "__init__",
          [](RingCapture* self, const Ring& ring, const std::string& name,
             const std::string& format, Index nsrc, Index src0, Index buffer_nset,
             std::optional<double> sample_rate) {
            new (self) RingCapture(
                ring, name,
                {.format = format, .nsrc = nsrc, .src0 = src0, .sample_rate = sample_rate},
                buffer_nset);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("listen", &RingCapture::listen)
      .def("sniff", &RingCapture::sniff)
      .def("read",
           [](RingCapture& self, nb::handle file, Index start) { self.read(to_text(file), start); })
      .def("write_to", &RingCapture::write_to)
      .def("position", &RingCapture::position)
      .def("drop_unread", &RingCapture::drop_unread)
      .def("advance", &RingCapture::advance)
      .def("describe", &RingCapture::describe)
      .def("begin_sequence",
           [](RingCapture& self, Index start, std::uint64_t time_tag, const nb::bytes& header) {
             self.begin_sequence(start, time_tag, {header.c_str(), header.size()});
           })
      .def("flush", &RingCapture::flush)
      .def("stats", &RingCapture::stats)
      .def("close", &RingCapture::close)
      .def_prop_ro("closed", &RingCapture::is_closed);
}

}  // namespace bifrost::python
