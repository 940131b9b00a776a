#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/python_blocks.hpp>

namespace bifrost::python {
namespace {

template <class AnyGulp>
nb::object region_of(const AnyGulp& gulp) {
  const ArrayView& data = gulp.data();
  const Header& header = gulp.header();
  const int axis = header.frame_axis();
  const Index frame_nbyte = header.frame_nbit() / 8;
  const Index size = gulp.nframe() * frame_nbyte;
  const Index stride =
      axis == 0 ? size : data.strides()[axis - 1] * data.dtype().element_nbit() / 8;
  return nb::cast(Region{gulp.memory(),
                         data.data(),
                         data.space(),
                         data.is_writable(),
                         size,
                         header.nringlet(),
                         stride,
                         gulp.first_frame() * frame_nbyte,
                         0,
                         {gulp.gaps().begin(), gulp.gaps().end()}});
}

template <class AnyGulp>
nb::list regions_of(std::span<AnyGulp> gulps) {
  nb::list regions;
  for (const AnyGulp& gulp : gulps) regions.append(region_of(gulp));
  return regions;
}

Header header_from(nb::handle header) { return Header::from_json(to_text(header)); }

template <class Kind>
class Driven : public Kind, public PythonCalls {
 public:
  template <class... Arguments>
  Driven(nb::object driver, PythonBlockOptions options, Arguments... arguments)
      : Kind(arguments...),
        driver_(shared_reference(std::move(driver))),
        options_(std::move(options)) {}

  std::string type() const final { return options_.type; }
  std::optional<Space> output_space() const final { return options_.output_space; }
  bool takes_device_memory() const final { return options_.takes_device_memory; }

  bool stop_requested() const final { return this->stop_token().stop_requested(); }

  void on_run_start() final { thread_.emplace(); }
  void on_sequence_end() final {
    const Call call(*this);
    call("end_sequence");
  }
  void on_abort() noexcept final {
    const Call call(*this);
    try {
      call("abort");
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(this->name().c_str());
    }
  }
  void on_run_end() noexcept final { thread_.reset(); }

 protected:
  /// Holds the GIL, and calls the driver's methods.
  class Call {
   public:
    explicit Call(const Driven& block) : block_(const_cast<Driven&>(block)) { ++block_.count_; }
    ~Call() { ++block_.count_; }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    template <class... Arguments>
    nb::object operator()(const char* method, const Arguments&... arguments) const {
      return python::call(nb::getattr(*block_.driver_, method), {arguments.ptr()...});
    }

    /// After a gulp, which is sure to be followed by a wait or by another call.
    void linger() {
      if (!block_.options_.has_copies) gil_.linger();
    }

   private:
    WithGil gil_;
    Driven& block_;
  };

 private:
  std::shared_ptr<nb::object> driver_;
  PythonBlockOptions options_;
  std::optional<PythonThread> thread_;
};

class PythonSource final : public Driven<SourceBlock> {
 public:
  using Driven::Driven;

  std::optional<Header> next_sequence() override {
    const Call call(*this);
    const nb::object header = call("next_sequence");
    return header.is_none() ? std::nullopt : std::optional(header_from(header));
  }

  Index on_data(WriteGulp& out) override {
    Call call(*this);
    const auto nframe = nb::cast<Index>(call("fill", region_of(out)));
    call.linger();
    return nframe;
  }
};

class PythonConsumer final : public Driven<MultiBlock> {
 public:
  using Driven::Driven;

  std::vector<Header> on_sequences(const std::vector<Header>& inputs) override {
    const Call call(*this);
    nb::list given;
    for (const Header& input : inputs) given.append(from_text(input.to_json()));
    const nb::object answer = call("begin_sequence", given);
    std::vector<Header> outputs;
    for (const nb::handle header : nb::object(answer[0])) outputs.push_back(header_from(header));
    gulp_ = nb::cast<Index>(answer[1]);
    overlap_ = nb::cast<Index>(answer[2]);
    lookaheads_ = nb::cast<std::vector<Index>>(answer[3]);
    asked_nframe_ = -1;
    return outputs;
  }

  // It keeps the GIL until it has to wait, so it should find several small gulps at a time. But it
  // may be slow, and a stop has to drain them all.
  std::optional<Index> usual_buffer_factor(Index gulp_nbyte) const override {
    return std::clamp<Index>((4 << 20) / gulp_nbyte, 3, 32);
  }

  Index overlap_nframe() const override { return overlap_; }
  Index input_nframe(int /*input*/, Index /*gulp_nframe*/) const override { return gulp_; }
  Index lookahead_nframe(int output) const override { return lookaheads_.at(output); }

  // Only the last gulp of a sequence differs, so Python is rarely asked.
  Index output_nframe(int output, Index nframe) const override {
    if (nframe != asked_nframe_) {
      const Call call(*this);
      rooms_ = nb::cast<std::vector<Index>>(call("output_nframes", nb::int_(nframe)));
      asked_nframe_ = nframe;
    }
    return rooms_.at(output);
  }

  void on_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) override {
    Call call(*this);
    const nb::object counts = call("process", regions_of(inputs), regions_of(outputs));
    for (std::size_t i = 0; i < outputs.size() && !counts.is_none(); ++i) {
      if (const nb::object count = counts[i]; !count.is_none())
        outputs[i].commit(nb::cast<Index>(count));
    }
    call.linger();
  }

  void on_lost_gulps(std::span<const ReadGulp> inputs, std::span<WriteGulp> outputs) override {
    const Call call(*this);
    call("skip", regions_of(inputs), regions_of(outputs));
  }

  void on_input_end() override {
    const Call call(*this);
    call("end_input");
  }

 private:
  Index gulp_ = 1;
  Index overlap_ = 0;
  std::vector<Index> lookaheads_;
  mutable Index asked_nframe_ = -1;
  mutable std::vector<Index> rooms_;
};

}  // namespace

std::unique_ptr<Block> python_block(nb::object driver, PythonBlockOptions options) {
  if (!options.noutput)
    return std::make_unique<PythonSource>(std::move(driver), std::move(options));
  const int noutput = *options.noutput;
  return std::make_unique<PythonConsumer>(std::move(driver), std::move(options), noutput);
}

}  // namespace bifrost::python
