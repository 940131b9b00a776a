#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/gap_map.hpp>
#include <bifrost/python/bindings/parts.hpp>
#include <bifrost/rings/reader.hpp>
#include <bifrost/rings/writer.hpp>
#include <deque>

namespace bifrost::python {
namespace {

class Writer final : public Exclusive {
 public:
  explicit Writer(const Ring& ring)
      : Exclusive(fmt::format("the writer of ring '{}'", ring.options().name)),
        space_(ring.options().space),
        writer_(std::in_place, ring) {}

  void begin_sequence(SequenceInfo info, RingSizes sizes) {
    alone([&] {
      abandon();
      writer_->begin_sequence(info, sizes);
      nringlet_ = info.nringlet;
    });
  }

  void end_sequence() {
    alone([&] {
      abandon();
      writer_->end_sequence();
    });
  }

  std::optional<Region> reserve(Index nbyte, bool may_wait) {
    return alone([&]() -> std::optional<Region> {
      std::optional<WriteSpan> span =
          may_wait ? writer_->reserve(nbyte) : writer_->try_reserve(nbyte);
      if (!span) return std::nullopt;
      const WriteSpan& open = open_.emplace_back(std::move(*span));
      return Region{open.memory(), open.data(), space_,        true,
                    open.size(),   nringlet_,   open.stride(), open.offset()};
    });
  }

  void commit_oldest(Index nbyte) {
    alone([&] {
      if (open_.empty()) detail::fail("no span is open");
      open_.front().commit(nbyte);
      open_.pop_front();
    });
  }

  void abandon_newest() {
    alone([&] {
      if (!open_.empty()) open_.pop_back();
    });
  }

 private:
  void abandon() { open_.clear(); }
  void let_go() noexcept override {
    abandon();
    writer_.reset();
  }

  Space space_;
  Index nringlet_ = 1;
  std::optional<RingWriter> writer_;
  std::deque<WriteSpan> open_;
};

class Reader final : public Exclusive {
 public:
  Reader(const Ring& ring, bool guaranteed)
      : Exclusive(fmt::format("a reader of ring '{}'", ring.options().name)),
        space_(ring.options().space),
        reader_(std::in_place, ring, Guarantee{guaranteed}) {}

  /// Whether `choose` found a sequence.
  template <class Choose>
  bool open(const Choose& choose) {
    return alone([&] {
      open_.clear();
      if (!choose(*reader_)) return false;
      info_ = reader_->sequence();
      return true;
    });
  }

  const SequenceInfo& info() const { return info_; }

  void expect(Index span_nbyte, Index buffer_nbyte, std::optional<Index> frame_nbyte) {
    alone([&] { reader_->expect({span_nbyte, buffer_nbyte}, frame_nbyte); });
  }

  std::optional<Region> acquire(Index offset, Index nbyte) {
    return alone([&]() -> std::optional<Region> {
      ReadSpan span = reader_->acquire(offset, nbyte);
      if (span.at_end()) return std::nullopt;
      Region region{span.memory(),
                    const_cast<std::byte*>(span.data()),
                    space_,
                    false,
                    span.size(),
                    info_.nringlet,
                    span.stride(),
                    span.offset(),
                    span.skipped_nbyte(),
                    {},
                    ++last_id_};
      span.collect_gaps(region.gaps);
      open_.emplace(region.id, std::move(span));
      return region;
    });
  }

  Index overwritten_nbyte(Index id) {
    return alone([&] {
      const auto span = open_.find(id);
      if (span == open_.end()) detail::fail("the span has been released");
      return span->second.overwritten_nbyte();
    });
  }

  // The garbage collector may call this on any thread, while another waits.
  void release(Index id) {
    released_.push_back(id);
    if (!is_busy()) catch_up();
  }

 private:
  void catch_up() noexcept override {
    for (const Index id : released_) open_.erase(id);
    released_.clear();
  }
  void let_go() noexcept override {
    open_.clear();
    reader_.reset();
  }

  Space space_;
  std::optional<RingReader> reader_;
  SequenceInfo info_;
  std::map<Index, ReadSpan> open_;
  std::vector<Index> released_;
  Index last_id_ = 0;
};

// Moves a span's gaps to where they lie for a reader that sees it through another header.
void map_gaps(Region& region, const nb::bytes& unviewed, const std::string& viewed,
              Index first_frame, Index end_frame) {
  if (region.gaps.empty()) return;
  Plan plan(Header::from_json({unviewed.c_str(), unviewed.size()}));
  plan.add_view(Header::from_json(viewed));
  const int axis = plan.header().frame_axis();
  std::vector<Gap> found = std::exchange(region.gaps, {});
  detail::GapMap(std::move(plan)).apply(found);
  for (const Gap& gap : found) detail::append_gap(region.gaps, gap, axis, {first_frame, end_frame});
}

void bind_writer(nb::module_& module) {
  nb::class_<Writer>(module, "Writer")
      .def(nb::init<const Ring&>())
      .def(
          "begin_sequence",
          [](Writer& self, nb::handle name, std::optional<std::uint64_t> time_tag,
             const nb::bytes& header, Index nringlet, Index frame_nbyte, int frame_axis,
             Index span_nbyte, Index buffer_nbyte) {
            self.begin_sequence({to_text(name),
                                 time_tag,
                                 {header.c_str(), header.size()},
                                 nringlet,
                                 frame_nbyte,
                                 frame_axis},
                                {span_nbyte, buffer_nbyte});
          },
          nb::arg("name"), nb::arg("time_tag").none(), nb::arg("header"), nb::arg("nringlet"),
          nb::arg("frame_nbyte") = 1, nb::arg("frame_axis") = 0, nb::arg("span_nbyte") = 0,
          nb::arg("buffer_nbyte") = 0)
      .def("end_sequence", &Writer::end_sequence)
      .def("reserve", &Writer::reserve)
      .def("commit_oldest", &Writer::commit_oldest)
      .def("abandon_newest", &Writer::abandon_newest)
      .def("close", &Writer::close)
      .def_prop_ro("closed", &Writer::is_closed);
}

void bind_reader(nb::module_& module) {
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<const Ring&, bool>())
      .def("open_next", [](Reader& self) { return self.open(std::mem_fn(&RingReader::open_next)); })
      .def("open_earliest",
           [](Reader& self) { return self.open(std::mem_fn(&RingReader::open_earliest)); })
      .def("open_latest",
           [](Reader& self) { return self.open(std::mem_fn(&RingReader::open_latest)); })
      .def("open_by_name",
           [](Reader& self, nb::handle name) {
             self.open([text = to_text(name)](RingReader& reader) {
               reader.open_by_name(text);
               return true;
             });
           })
      .def("open_by_time_tag",
           [](Reader& self, std::uint64_t time_tag) {
             self.open([&](RingReader& reader) {
               reader.open_by_time_tag(time_tag);
               return true;
             });
           })
      .def_prop_ro("name", [](const Reader& self) { return from_text(self.info().name); })
      .def_prop_ro("time_tag", [](const Reader& self) { return self.info().time_tag; })
      .def_prop_ro("nringlet", [](const Reader& self) { return self.info().nringlet; })
      .def_prop_ro("header",
                   [](const Reader& self) {
                     return nb::bytes(self.info().header.data(), self.info().header.size());
                   })
      .def("expect", &Reader::expect, nb::arg(), nb::arg(), nb::arg().none())
      .def("acquire", &Reader::acquire)
      .def("overwritten_nbyte", &Reader::overwritten_nbyte)
      .def("release", &Reader::release)
      .def("close", &Reader::close);
}

}  // namespace

void bind_rings(nb::module_& module) {
  nb::class_<Ring>(module, "Ring")
      .def(
          "__init__",
          [](Ring* self, const std::string& name, const std::string& space,
             std::optional<int> core) {
            new (self) Ring(without_gil([&] {
              return Ring(
                  {.name = name, .space = parse_space(space), .core = core, .gpu = current_gpu()});
            }));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("resize", &Ring::resize)
      .def("end_stream", &Ring::end_stream)
      .def_prop_ro("space",
                   [](const Ring& self) { return std::string(to_string(self.options().space)); });
  bind_writer(module);
  bind_reader(module);
  module.def("map_gaps", map_gaps);
  module.def(
      "checked_header",
      [](const Dict& header) { return Header::from_map(to_map(header)).to_json(); },
      "The header as JSON, in the form in which it travels.");
}

}  // namespace bifrost::python
