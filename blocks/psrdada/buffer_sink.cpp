#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/dada/encoding.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/psrdada/buffer_library.hpp>
#include <bifrost/blocks/psrdada/psrdada.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/staging.hpp>

namespace bifrost {
namespace detail::psrdada {
namespace {

class BufferSink final : public SinkBlock {
 public:
  explicit BufferSink(WritePsrdadaOptions options)
      : options_(std::move(options)),
        key_(parse_key(options_.buffer_key)),
        title_(fmt::format("buffer {:x}", key_)) {
    library();
  }

  std::string type() const override { return "write_psrdada_buffer"; }
  Index input_nframe(int /*input*/, Index gulp_nframe) const override {
    return options_.gulp_nframe == 0 ? gulp_nframe : options_.gulp_nframe;
  }

  void on_sequence(const Header& input) override {
    dada::Encoding encoding = dada::encoding_of(input, input.dtype, options_.order);
    order_ = encoding.order;
    writer_ = concerning(title_, [&] { return library().open_writer(key_); });
    const Index room = writer_->header_nbyte();
    const auto text = [&] { return dada::header_text(encoding.keys, room, std::nullopt); };
    // Readers such as dada_dbdisk add keys of their own.
    constexpr Index spare_nbyte = 256;
    if (std::ssize(text()) + spare_nbyte > room) {
      warn(
          "{}: the whole header needs {} bytes, but has {}, so only the standard keys go: see "
          "dada_db -a",
          title_, std::ssize(text()) + spare_nbyte, room);
      encoding.keys.pop_back();
    }
    header_ = text();
    if (std::ssize(header_) >= room)
      fail("{}: a header of {} bytes does not fit into its {}", title_, header_.size(), room);
    nframe_ = 0;
    missing_nframe_ = 0;
  }

  void on_data(const ReadGulp& in) override {
    // A pipeline that is stopping still serves a reader that is there, but does not wait for ever.
    const auto patience = [&](double waited_s) {
      return !stop_token().stop_requested() || waited_s < 5;
    };
    concerning(title_, [&] {
      if (nframe_ == 0) writer_->begin_transfer(header_, patience);
      for_each_chunk(in.data().transposed(order_), [&](const ArrayView& frames) {
        Scratch scratch;
        const ArrayView dense = densified(frames, natural_order(frames.rank()), scratch);
        writer_->write({dense.data(), static_cast<std::size_t>(dense.nbyte())}, patience);
      });
    });
    nframe_ += in.nframe();
    missing_nframe_ += missing_share(in.gaps(), in.box()) * static_cast<double>(in.nframe());
  }
  /// Zeros stand in, so that later samples keep their times.
  void on_lost_data(const ReadGulp& in) override { on_data(in); }

  void on_sequence_end() override {
    writer_.reset();
    if (missing_nframe_ > 0)
      warn(
          "{}: {:.3g}% of the transfer's samples were lost and went as zeros, which PSRDADA cannot "
          "mark",
          title_, 100 * missing_nframe_ / static_cast<double>(nframe_));
  }
  void on_abort() noexcept override { writer_.reset(); }

 private:
  WritePsrdadaOptions options_;
  std::uint32_t key_;
  std::string title_;
  std::unique_ptr<Writer> writer_;
  Shape order_;
  std::string header_;
  Index nframe_ = 0;
  double missing_nframe_ = 0;
};

const Registration sink_type =
    Declare<WritePsrdadaOptions>(
        "write_psrdada_buffer", BlockKind::sink,
        "Writes each sequence as a transfer to a shared buffer of PSRDADA.")
        .required("buffer_key", &WritePsrdadaOptions::buffer_key,
                  "In hexadecimal, as for dada_db -k")
        .optional("gulp_nframe", &WritePsrdadaOptions::gulp_nframe, "0 takes the stream's",
                  "frames")
        .optional("order", &WritePsrdadaOptions::order,
                  "TFP or TPF, in place of the stream's order")
        .made_by(psrdada_sink);

}  // namespace
}  // namespace detail::psrdada

std::unique_ptr<Block> psrdada_sink(const WritePsrdadaOptions& options) {
  return std::make_unique<detail::psrdada::BufferSink>(options);
}

}  // namespace bifrost
