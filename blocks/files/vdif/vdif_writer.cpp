#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/vdif/levels.hpp>
#include <bifrost/blocks/files/vdif/vdif_writer.hpp>
#include <bifrost/blocks/net/formats/vdif_fields.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/keys.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <numeric>

namespace bifrost::detail::vdif {
namespace {

/// Turns a stream's values into codes of one byte each.
class Encoder {
 public:
  Encoder(const Header& header, std::optional<Index> asked, Narrowing& narrow) : narrow_(&narrow) {
    const DType input = header.dtype;
    const bool has_codes_or_levels =
        input.is_unsigned() || (input.is_floating() && narrow.is_exact());
    const int own = has_codes_or_levels ? code_nbit_of(header) : input.component_nbit();
    if (asked.value_or(1) < 1 || asked > 8)
      fail("nbits is {}, but VDIF is written with 1 to 8", asked.value_or(0));
    nbit_ = static_cast<int>(asked.value_or(std::min(8, own)));
    if (input.is_unsigned() && (nbit_ != own || !narrow.is_exact()))
      fail(
          "the codes of {} can only be written as they are, with up to 8 bits: use decode_levels "
          "first",
          input.name());
  }

  int nbit() const { return nbit_; }

  /// `codes` is dense.
  void operator()(const ArrayView& in, const ArrayView& codes) const {
    if (in.dtype().is_unsigned()) return convert(in, codes);
    const auto out = codes.values<std::uint8_t>();
    if (in.dtype().is_floating() || nbit_ <= 2) return from_levels(in, out);
    const int half = 1 << (nbit_ - 1);
    (*narrow_)(
        in, codes.reinterpreted(DType("i8").with_complex(in.dtype().is_complex()), codes.shape()),
        Range{-half, half});
    for (std::uint8_t& code : out) code += half;
  }

 private:
  void from_levels(const ArrayView& in, std::span<std::uint8_t> out) const {
    Scratch scratch;
    const ArrayView wide =
        scratch.array(DType("f32").with_complex(in.dtype().is_complex()), in.shape());
    convert(in, wide, {.scale = narrow_->scale()});
    const auto values = wide.values<const float>();
    std::array<float, 256> levels{};
    const int top = (1 << nbit_) - 1;
    for (int code = 0; code <= top; ++code) levels.at(code) = level_of(code, nbit_);
    const auto gain = static_cast<float>(nbit_ > 2    ? codes_per_level(nbit_)
                                         : nbit_ == 2 ? 2 / (levels[2] + levels[3])
                                                      : 1);
    const auto shift = static_cast<float>(nbit_ > 2 ? zero_code(nbit_) + 0.5 : nbit_);
    // Programs differ a little in the outer levels of 2 bits.
    const float tolerance = 0.02F / gain;
    Index nclipped = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float place = values[i] * gain + shift;
      out[i] = place > 0 ? static_cast<std::uint8_t>(std::min(place, static_cast<float>(top))) : 0;
      nclipped += nbit_ > 2 && !(place >= 0 && place < static_cast<float>(top + 1)) ? 1 : 0;
      // Zero stands for a lost sample.
      if (narrow_->is_exact() && values[i] != 0 &&
          !(std::abs(values[i] - levels[out[i]]) <= tolerance)) {
        fail(
            "the value {:.7g} is none of the levels of {}-bit VDIF: give its bits (--nbits) or, to "
            "take the nearest, a scale (--scale) that makes the deviation about {}",
            values[i], nbit_, nbit_ == 2 ? "2.2" : "1");
      }
    }
    narrow_->count(std::ssize(values), nclipped);
  }

  Narrowing* narrow_;
  int nbit_ = 8;
};

class VdifSink final : public FileSink, net::VdifFields {
 public:
  explicit VdifSink(WriteOptions options) : FileSink("write_vdif", std::move(options)) {}

 private:
  void begin(const Header& input) override {
    nchan_ = input.has_axis("freq") ? input.axis("freq").length : 1;
    const bool has_codes = find(input.keys, "encoding") == Value("offset_binary");
    if (!input.dtype.is_complex() && nchan_ > 1 && !holds_real_voltages(input) && !has_codes)
      fail("VDIF holds voltages, but the stream is {}: powers fit in SIGPROC, PSRFITS or FBH5",
           input.summary());
    if (input.has_axis("baseline"))
      fail("VDIF holds voltages, but the stream has visibilities: write DADA");
    if (!std::has_single_bit(static_cast<net::Word>(nchan_)))
      fail("VDIF needs a power of two of channels, but the stream has {}: keep some (--channels)",
           nchan_);
    const int nbit = encoder_.emplace(input, options().nbits, narrowing()).nbit();
    if (8 % nbit != 0 && nchan_ > 1)
      fail("VDIF has {} bits only for one channel: use 1, 2, 4 or 8 (--nbits)", nbit);
    ncomponent_ = nchan_ * input.dtype.ncomponent();
    per_word_ = components_per_word(nbit, input.dtype.is_complex());

    order_ = time_major_order(input);
    if (input.has_axis("freq")) order_ = with_fastest(order_, input.index_of("freq"));
    const Index nfine = input.has_axis("fine_time") ? input.axis("fine_time").length : 1;
    name_threads(input, input.shape(1).product() / nfine / nchan_);

    const Scale times = sample_times_of(input, "VDIF");
    const Index rate = (1 / times.step).round();
    if ((rate * times.step - 1).abs() > Rational(1, Index{1} << 44)) {
      fail(
          "VDIF needs a whole number of samples a second, but the stream has {}: write GUPPI RAW "
          "or DADA",
          (1 / times.step).to_double());
    }
    const Index into_second = ((times.offset - times.offset.floor()) * rate).round();
    const Rational start = times.offset.floor() + Rational(into_second, rate);
    frame_nsample_ = choose_frame(rate, into_second, nfine);
    const Value& site = find(input.keys, "station_id");
    headers_.emplace(Stream{start, rate / frame_nsample_, rate, nchan_, nbit,
                            input.dtype.is_complex(), site.is_integer() ? site.as_integer() : 0});
    codes_.assign(threads_.size() * frame_nsample_ * ncomponent_, 0);
    nlost_.assign(threads_.size(), 0);
    filled_ = nset_ = 0;
    file_ = &create(".vdif");
    if ((start - times.offset).abs() > Rational(1, 1'000'000'000))
      warn("{}: VDIF's samples lie on a grid, so its start moves by {:.3g} s",
           file_->path().string(), (start - times.offset).to_double());
    tell_what_is_left_out(input, rate);
  }

  void name_threads(const Header& input, Index nthread) {
    if (nthread > static_cast<Index>(thread.largest()) + 1)
      fail("VDIF has up to 1024 threads, but {} needs {}: keep fewer (--select)", input.summary(),
           nthread);
    threads_.resize(nthread);
    std::iota(threads_.begin(), threads_.end(), 0);
    const Value& ids = find(input.keys, "thread_ids");
    if (!ids.is_list() || std::ssize(ids.as_list()) != nthread) return;
    std::ranges::transform(ids.as_list(), threads_.begin(), &Value::as_integer);
  }

  // Frames are whole pairs of words, and none lies across the start of a second.
  Index choose_frame(Index rate, Index into_second, Index nfine) const {
    const Index unit = 2 * per_word_ / std::gcd(2 * per_word_, ncomponent_);
    const Index grid = std::gcd(rate, into_second);
    const Index least = divide_up(rate, static_cast<Index>(frame.largest()) + 1);
    const auto fits = [&](Index nsample) {
      return nsample >= least && nsample % unit == 0 && grid % nsample == 0;
    };
    const Index most = std::max(unit, usual_payload_nbyte / 4 * per_word_ / ncomponent_);
    if (const auto asked = options().block_nsample) {
      if (fits(*asked) && *asked <= 1024 * most) return *asked;
      fail("block_nsample is {}, but must be a multiple of {} that divides {}, up to {}", *asked,
           unit, grid, 1024 * most);
    }
    if (nfine > 1 && nfine <= 2 * most && fits(nfine)) return nfine;
    const Index exact =
        largest_divisor(std::gcd(grid, options().expected_nsample.value_or(0)), most, unit);
    if (fits(exact) && exact >= most / 64) return exact;
    if (const Index padded = largest_divisor(grid, most, unit); fits(padded)) return padded;
    const Index best = largest_divisor(rate, most, unit);
    if (best < least)
      fail(
          "no frame of a multiple of {} samples divides {} Hz, as VDIF needs: store other bits "
          "(--nbits), or write DADA",
          unit, rate);
    fail("the stream starts within a frame of VDIF: start {} samples later (--start-sample)",
         best - into_second % best);
  }

  void tell_what_is_left_out(const Header& input, Index rate) const {
    const std::string name = file_->path().string();
    if (const int nbit = encoder_->nbit();
        !input.dtype.is_floating() && !input.dtype.is_unsigned() && nbit > 2 && nbit != 4)
      log(Severity::notice,
          fmt::format(
              "{}: {}-bit VDIF has no level 0, so each value v stands for the level (v + 0.5) / {}",
              name, nbit, codes_per_level(nbit)));
    std::vector<std::string> merged;
    for (const Index axis : order_) {
      const Axis& each = input.axes[axis];
      if (each.length > 1 && each.label != "fine_time" && each.label != "freq")
        merged.push_back(each.label);
    }
    if (merged.size() > 1)
      log(Severity::notice,
          fmt::format("{}: its threads run over {}, which it cannot record: read it with --select",
                      name, join(merged)));
    std::string options;
    const auto band = band_of(input);
    if (band)
      options = fmt::format(" --first-mhz {} --step-mhz {}", band->offset.to_double(),
                            band->step.to_double());
    if (!headers_->states_rate()) options += fmt::format(" --sample-rate {}", rate);
    if (!options.empty())
      log(Severity::notice,
          fmt::format("{}: its headers have no place for all that is known; read it with{}",
                      file_->path().string(), options));
  }

  // 1 for each element that is lost, dense and in the order of the codes.
  ArrayView lost_elements(const ReadGulp& gulp, Scratch& scratch) const {
    const ArrayView lost = scratch.array("u8", gulp.data().shape(), order_);
    zero_on_host(lost);
    const std::uint8_t one = 1;
    const int axis = gulp.header().frame_axis();
    for (const Gap& gap : gulp.gaps()) {
      if (gap.missing < 1) continue;
      const ArrayView part = lost.window(
          gap.box.with(axis, gap.box.begin[axis] - gulp.first_frame(), gap.box.extent[axis]));
      copy_on_host(ArrayView(&one, "u8", {}).restrided(part.shape(), Shape::filled(part.rank(), 0)),
                   part);
    }
    return lost;
  }

  void write(const ReadGulp& gulp) override {
    Scratch scratch;
    const ArrayView samples = gulp.data().transposed(order_);
    const ArrayView codes =
        scratch.array(DType("u8").with_complex(samples.dtype().is_complex()), samples.shape());
    const std::byte* lost = gulp.gaps().empty() ? nullptr : lost_elements(gulp, scratch).data();
    (*encoder_)(samples, codes);

    const Index nthread = std::ssize(threads_);
    const Index nsample = samples.size() / nthread / nchan_;
    const ArrayView from(codes.data(), "u8", {nsample, nthread, ncomponent_});
    const ArrayView into = ArrayView(codes_.data(), "u8", {nthread, frame_nsample_, ncomponent_})
                               .transposed({1, 0, 2});
    for (Index done = 0; done < nsample;) {
      const Index count = std::min(nsample - done, frame_nsample_ - filled_);
      copy_on_host(from.slice(0, done, done + count), into.slice(0, filled_, filled_ + count));
      for (Index i = done * nthread * nchan_;
           lost != nullptr && i < (done + count) * nthread * nchan_; ++i)
        nlost_[i / nchan_ % nthread] += std::to_integer<Index>(lost[i]);
      done += count;
      filled_ += count;
      if (filled_ == frame_nsample_) write_set();
    }
  }

  void pack(const std::uint8_t* codes, Index count, std::byte* payload) const {
    const int nbit = encoder_->nbit();
    if (nbit == 8) return void(std::memcpy(payload, codes, count));
    if (8 % nbit == 0)
      return pack_bits(reinterpret_cast<const std::byte*>(codes), nbit, true, payload, count);
    for (Index i = 0; i < count / per_word_; ++i) {
      std::uint32_t word = 0;
      for (Index k = 0; k < per_word_; ++k) word |= std::uint32_t{*codes++} << (k * nbit);
      std::memcpy(payload + 4 * i, &word, 4);
    }
  }

  void write_set() {
    const Index count = frame_nsample_ * ncomponent_;
    const Index payload_nbyte = count / per_word_ * 4;
    Scratch scratch;
    std::byte* bytes = scratch.bytes(full_nbyte + payload_nbyte);
    for (Index i = 0; i < std::ssize(threads_); ++i) {
      std::memset(bytes, 0, full_nbyte);
      headers_->put(bytes, nset_, threads_[i], payload_nbyte);
      invalid.put(bytes, std::exchange(nlost_[i], 0) == filled_ * nchan_);
      pack(&codes_[i * count], count, bytes + full_nbyte);
      file_->write(bytes, full_nbyte + payload_nbyte);
    }
    ++nset_;
    filled_ = 0;
  }

  void finish() override {
    // A whole set is left only if writing it has failed.
    if (filled_ == 0 || filled_ == frame_nsample_) return;
    warn("{}: its last frame is filled up with {} samples of the level nearest to zero",
         file_->path().string(), frame_nsample_ - filled_);
    for (Index i = 0; i < std::ssize(threads_); ++i) {
      std::fill_n(&codes_[(i * frame_nsample_ + filled_) * ncomponent_],
                  (frame_nsample_ - filled_) * ncomponent_, 1 << (encoder_->nbit() - 1));
    }
    write_set();
  }

  std::optional<Encoder> encoder_;
  std::optional<Maker> headers_;
  /// Time, then what makes the threads, then the channels.
  Shape order_;
  std::vector<Index> threads_;
  Index nchan_ = 1;
  /// In one sample of one thread.
  Index ncomponent_ = 1;
  Index per_word_ = 1;
  Index frame_nsample_ = 1;

  /// Of the set under way: [thread, sample, component], and the lost elements of each thread.
  std::vector<std::uint8_t> codes_;
  std::vector<Index> nlost_;
  Index filled_ = 0;
  Index nset_ = 0;
  OutputFile* file_ = nullptr;
};

}  // namespace

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<VdifSink>(std::move(options));
}

}  // namespace bifrost::detail::vdif
