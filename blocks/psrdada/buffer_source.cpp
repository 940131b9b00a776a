#include <bifrost/blocks/files/dada/encoding.hpp>
#include <bifrost/blocks/files/dada/instruments.hpp>
#include <bifrost/blocks/pipeline/registry.hpp>
#include <bifrost/blocks/psrdada/buffer_library.hpp>
#include <bifrost/blocks/psrdada/psrdada.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <cstring>

namespace bifrost {
namespace detail::psrdada {
namespace {

class BufferSource final : public SourceBlock {
 public:
  explicit BufferSource(ReadPsrdadaOptions options)
      : options_(std::move(options)),
        key_(parse_key(options_.buffer_key)),
        title_(fmt::format("buffer {:x}", key_)) {
    if (options_.gulp_nframe < 0)
      fail("gulp_nframe is {}, but cannot be negative", options_.gulp_nframe);
    library();
  }

  std::string type() const override { return "read_psrdada_buffer"; }
  std::optional<Space> output_space() const override { return options_.space; }

  std::optional<Header> next_sequence() override {
    std::optional<Header> header = concerning(title_, [&] { return next_header(); });
    if (!header) reader_.reset();
    return header;
  }

  Index on_data(WriteGulp& out) override {
    const ArrayView& frames = out.data();
    const bool is_plain = stored_.strides == dense_strides(frames.shape()) && !stored_.big_endian &&
                          stored_.dtype == frames.dtype();
    Scratch scratch;
    std::byte* bytes = is_plain ? frames.data() : scratch.bytes(frames.nbyte());
    const Index nbyte = concerning(title_, [&] { return read(bytes, frames.nbyte()); });
    if (nbyte % frame_nbyte_ != 0 && !stop_token().stop_requested())
      warn("{}: the last {} bytes of a transfer are less than a frame", title_,
           nbyte % frame_nbyte_);
    const Index nframe = nbyte / frame_nbyte_;
    if (!is_plain && nframe > 0) {
      stored_.read_from([&](Index first, Index count,
                            std::byte* into) { std::memcpy(into, bytes + first, count); },
                        Shape::filled(frames.rank(), 0), frames.slice(0, 0, nframe));
    }
    return nframe;
  }

  void on_abort() noexcept override { reader_.reset(); }
  void on_run_end() noexcept override { reader_.reset(); }

 private:
  bool goes_on() const { return !stop_token().stop_requested(); }

  Index read(std::byte* into, Index nbyte) {
    return reader_->read({into, static_cast<std::size_t>(nbyte)},
                         [&](double) { return goes_on(); });
  }

  std::optional<Header> next_header() {
    if (!reader_) reader_ = library().open_reader(key_);
    // A check must not take a transfer from the run that follows it.
    if (mode() != RunMode::run || (options_.single && ntransfer_ > 0)) return std::nullopt;
    const std::optional<std::string> text =
        reader_->next_transfer([&](double) { return goes_on(); });
    if (!text) return std::nullopt;
    const TextKeys keys = dada::parse_keys(*text);
    Header header = described(keys);
    header.validate();
    if (header.frame_axis() != 0 || header.frame_nbit() % 8 != 0)
      fail("{} is not frames of whole bytes, one after another", header.summary());
    frame_nbyte_ = header.frame_nbit() / 8;
    if (!options_.header_callback)
      skip_to_whole_frame(keys.integer("OBS_OFFSET", 0).value_or(0), header);
    if (header.name.empty()) header.name = fmt::format("psrdada_{:x}_{}", key_, ntransfer_);
    if (options_.gulp_nframe > 0) header.gulp_nframe = options_.gulp_nframe;
    ++ntransfer_;
    return header;
  }

  Header described(const TextKeys& keys) {
    if (options_.header_callback) {
      Header header = options_.header_callback({keys.all().begin(), keys.all().end()});
      stored_ = {header.dtype, 0, dense_strides(header.shape(1))};
      return header;
    }
    if (const auto own = dada::own_header_in(keys, title_)) {
      stored_ = own->stored;
      return own->header;
    }
    dada::Description description = dada::describe(keys, {.order = options_.order}, title_);
    stored_ = description.stored;
    description.header.name.clear();
    description.header.axes[0].scale =
        Scale{description.start.value_or(0), description.frame_seconds};
    description.header.axes[0].unit = std::string("s");
    return description.header;
  }

  void skip_to_whole_frame(Index first_byte, Header& header) {
    const Index first_frame = divide_up(first_byte, frame_nbyte_);
    if (auto& times = header.axes[0].scale) times->offset = times->at(first_frame);
    if (first_byte % frame_nbyte_ == 0) return;
    std::vector<std::byte> part(frame_nbyte_ - first_byte % frame_nbyte_);
    warn(
        "{}: by its OBS_OFFSET a transfer starts within a frame, so its first {} bytes are ignored",
        title_, part.size());
    read(part.data(), std::ssize(part));
  }

  ReadPsrdadaOptions options_;
  std::uint32_t key_;
  std::string title_;
  std::unique_ptr<Reader> reader_;
  StoredArray stored_;
  Index frame_nbyte_ = 1;
  Index ntransfer_ = 0;
};

const Registration source_type =
    Declare<ReadPsrdadaOptions>("read_psrdada_buffer", BlockKind::source,
                                "Reads a shared buffer of PSRDADA: a sequence for each transfer.")
        .required("buffer_key", &ReadPsrdadaOptions::buffer_key,
                  "In hexadecimal, as for dada_db -k")
        .optional("gulp_nframe", &ReadPsrdadaOptions::gulp_nframe, "0 chooses about 1 MiB",
                  "frames")
        .optional("space", &ReadPsrdadaOptions::space, "Of its ring; by default system")
        .optional("single", &ReadPsrdadaOptions::single, "End after one transfer")
        .optional("order", &ReadPsrdadaOptions::order,
                  "Such as TPF or TAFT256P, in place of what the header suggests")
        .made_by(psrdada_source);

}  // namespace
}  // namespace detail::psrdada

std::unique_ptr<Block> psrdada_source(const ReadPsrdadaOptions& options) {
  return std::make_unique<detail::psrdada::BufferSource>(options);
}

}  // namespace bifrost
