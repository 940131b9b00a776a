#include <algorithm>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/blocks/files/file_sink.hpp>
#include <bifrost/blocks/files/fits/fits_library.hpp>
#include <bifrost/blocks/files/fits/psrfits_writer.hpp>
#include <bifrost/blocks/files/fits/row_coder.hpp>
#include <bifrost/blocks/files/sky_keys.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bit>

namespace bifrost::detail::fits {
namespace {

std::string text_of(const Header& header, const char* key) {
  const Value& value = find(header.keys, key);
  return value.is_text() && !value.as_text().empty() ? value.as_text() : "unknown";
}

// Other programs insist on keys that a stream knows nothing of. Those are zero or unknown.
Cards primary_cards(const Header& header, const Rational& start, const Scale& band) {
  const Index nchan = header.axis("freq").length;
  const SkyPosition position = sky_position(header.keys).value_or(SkyPosition{0, 0});
  const Index day = mjd_from_unix(start).floor();
  const Rational seconds = start - unix_from_mjd(day);
  Cards cards{{"HDRVER", "6.1"},
              {"FITSTYPE", "PSRFITS"},
              {"OBS_MODE", "SEARCH"},
              {"TELESCOP", text_of(header, "telescope")},
              {"BACKEND", text_of(header, "machine")},
              {"SRC_NAME", text_of(header, "source_name")},
              {"DATE-OBS", format_utc(start).substr(0, 19)},
              {"OBSFREQ", (band.offset + band.step * Rational(nchan - 1, 2)).to_double()},
              {"OBSBW", (band.step * nchan).to_double()},
              {"OBSNCHAN", nchan},
              {"COORD_MD", "J2000"},
              {"EQUINOX", 2000.0},
              {"RA", sexagesimal(position.hours, "")},
              {"DEC", sexagesimal(position.degrees, "+")},
              {"TRK_MODE", "TRACK"},
              {"STT_IMJD", day},
              {"STT_SMJD", seconds.floor()},
              {"STT_OFFS", (seconds - seconds.floor()).to_double()},
              {"NRCVR", 2},
              {"FD_MODE", "FA"}};
  for (const auto& [card, usual] : feed_cards()) {
    const Value& own = find(header.keys, lower_case(card));
    cards.emplace_back(card, (usual.is_text() ? own.is_text() : own.is_number()) ? own : usual);
  }
  for (const char* key : {"OBSERVER", "PROJID", "FRONTEND", "BECONFIG"})
    cards.emplace_back(key, "unknown");
  for (const char* key : {"ANT_X", "ANT_Y", "ANT_Z", "FA_REQ", "BE_DELAY", "TCYCLE", "CHAN_DM",
                          "BMAJ", "BMIN", "BPA", "STT_LST"})
    cards.emplace_back(key, 0.0);
  return cards;
}

class PsrfitsSink final : public FileSink {
 public:
  explicit PsrfitsSink(WriteOptions options) : FileSink("write_psrfits", std::move(options)) {}

 private:
  void begin(const Header& input) override {
    require_powers(input, "PSRFITS");
    layout_ = Arrangement(input, {"time", "pol", "freq"}, "PSRFITS");
    const Header& header = layout_.header();
    times_ = times_of(header, "PSRFITS");
    const std::optional<Scale> band = band_of(header);
    if (!band)
      fail(
          "PSRFITS needs the frequencies, but the stream has none: give them (--first-mhz, "
          "--step-mhz)");
    npol_ = header.axis("pol").length;
    nchan_ = header.axis("freq").length;
    const Index nbit = options().nbits.value_or(
        input.dtype.is_floating() ? 32 : std::min(32, input.dtype.component_nbit()));
    if (nbit < 1 || nbit > 32 || !std::has_single_bit(static_cast<std::uint64_t>(nbit)))
      fail("nbits is {}, but PSRFITS has 1, 2, 4, 8, 16 or 32", nbit);
    nbit_ = static_cast<int>(nbit);
    row_nsample_ = choose_row();
    memory_ = claim_memory(checked_product(row_nsample_, 12 * npol_ * nchan_), "a row of PSRFITS");
    values_.resize(row_nsample_ * npol_ * nchan_);
    nlost_.assign(nchan_, 0);
    frequencies_.clear();
    for (Index i = 0; i < nchan_; ++i)
      frequencies_.push_back(band->offset.to_double() +
                             static_cast<double>(i) * band->step.to_double());
    position_ = sky_position(header.keys).value_or(SkyPosition{0, 0});
    filled_ = nrow_ = nsample_ = nbyte_ = 0;
    is_rounded_ = false;
    headers_ = library().format(primary_cards(header, times_.offset, *band), "SUBINT", columns(),
                                table_cards(*band));
    file_ = &create(".fits");
    refuse_pipe(*file_, "PSRFITS");
    file_->write(headers_);
  }

  Index choose_row() const {
    const Index unit = std::max(1, 8 / nbit_);
    if (const auto asked = options().block_nsample) {
      if (*asked < 1 || *asked % unit != 0)
        fail("block_nsample is {}, but must be a positive multiple of {}", *asked, unit);
      return *asked;
    }
    const auto room = static_cast<std::uint64_t>((Index{1} << 22) / (npol_ * nchan_));
    const Index most = std::clamp<Index>(static_cast<Index>(std::bit_floor(room)), unit, 2048);
    const Index expected = options().expected_nsample.value_or(0);
    if (expected == 0) return most;
    const Index exact = largest_divisor(expected, most, unit);
    if (exact >= std::max<Index>(1, std::min(most, expected) / 16)) return exact;
    return round_up(divide_up(expected, divide_up(expected, most)), unit);
  }

  Index data_length() const { return nbit_ < 8 ? row_nsample_ * nbit_ / 8 : row_nsample_; }

  std::vector<NewColumn> columns() const {
    const auto form = [](Index count, char type) { return fmt::format("{}{}", count, type); };
    return {{"TSUBINT", "1D", "s"},
            {"OFFS_SUB", "1D", "s"},
            {"RA_SUB", "1D", "deg"},
            {"DEC_SUB", "1D", "deg"},
            {"TEL_AZ", "1E", "deg"},
            {"TEL_ZEN", "1E", "deg"},
            {"DAT_FREQ", form(nchan_, 'D'), "MHz"},
            {"DAT_WTS", form(nchan_, 'E')},
            {"DAT_OFFS", form(nchan_ * npol_, 'E')},
            {"DAT_SCL", form(nchan_ * npol_, 'E')},
            {"DATA", form(data_length() * npol_ * nchan_, nbit_ == 32   ? 'E'
                                                          : nbit_ == 16 ? 'I'
                                                                        : 'B')}};
  }

  std::string pol_type() const {
    const std::vector<std::string>& names = layout_.header().axis("pol").names;
    const std::string first = names.empty() ? "" : names.front();
    const bool are_powers = std::ranges::none_of(names, [](const std::string& name) {
      return name == "Q" || name == "U" || name == "V" || name == "CR" || name == "CI";
    });
    if (npol_ == 1 && are_powers) return first == "AA" || first == "BB" ? first : "AA+BB";
    if (npol_ == 2 && are_powers) return "AABB";
    if (npol_ != 4)
      fail(
          "PSRFITS holds the intensity, two powers or four products, but not {}: choose such "
          "(--select pol=0), or write SIGPROC or FBH5",
          names.empty() ? fmt::format("these {}", npol_) : join(names));
    if (names.empty())
      log(Severity::notice, "the four products have no names, so PSRFITS calls them IQUV");
    return names.empty() || first == "I" ? "IQUV" : "AABBCRCI";
  }

  Cards table_cards(const Scale& band) const {
    return {{fmt::format("TDIM{}", columns().size()),
             fmt::format("({},{},{})", nchan_, npol_, data_length())},
            {"INT_TYPE", "TIME"},
            {"INT_UNIT", "SEC"},
            {"SCALE", "FluxDen"},
            {"POL_TYPE", pol_type()},
            {"NPOL", npol_},
            {"TBIN", times_.step.to_double()},
            {"NBIN", 1},
            {"NBITS", nbit_},
            {"ZERO_OFF", 0.0},
            {"SIGNINT", nbit_ == 16 ? 1 : 0},
            {"NSUBOFFS", 0},
            {"NCHAN", nchan_},
            {"CHAN_BW", band.step.to_double()},
            {"NCHNOFFS", 0},
            {"NSBLK", row_nsample_},
            {"NSTOT", 0}};
  }

  void write(const ReadGulp& gulp) override {
    const ArrayView data = layout_.arrange(gulp.data());
    const ArrayView row(values_.data(), "f32", {row_nsample_, npol_, nchan_});
    for (Index done = 0; done < gulp.nframe();) {
      const Index count = std::min(gulp.nframe() - done, row_nsample_ - filled_);
      convert(data.slice(0, done, done + count), row.slice(0, filled_, filled_ + count),
              {.scale = narrowing().scale()});
      for (const Gap& gap : gulp.gaps()) {
        const Box box = layout_.arrange(gap.box);
        const Index first = gulp.first_frame() + done;
        const Index nsample = std::min(box.end(0), first + count) - std::max(box.begin[0], first);
        for (Index i = box.begin[2]; gap.missing == 1 && nsample > 0 && i < box.end(2); ++i)
          nlost_[i] += nsample * box.extent[1];
      }
      done += count;
      filled_ += count;
      if (filled_ == row_nsample_) write_row();
    }
  }

  void write_row() {
    const CodedRow row = code_row(std::span(values_).first(filled_ * npol_ * nchan_),
                                  npol_ * nchan_, row_nsample_, nbit_);
    const Rational seconds = times_.step * row_nsample_;
    const auto angle = [&](const char* key) {
      const Value& value = find(layout_.header().keys, key);
      return value.is_number() ? static_cast<float>(value.as_number()) : 0;
    };
    std::vector<float> weights;
    for (Index& nlost : nlost_)
      weights.push_back(std::exchange(nlost, 0) >= filled_ * npol_ ? 0 : 1);
    std::string cells;
    append_numbers(
        cells, std::array{seconds.to_double(), (seconds * Rational(2 * nrow_ + 1, 2)).to_double(),
                          15 * position_.hours, position_.degrees});
    append_numbers(cells, std::array{angle("az_start"), angle("za_start")});
    append_numbers(cells, frequencies_);
    append_numbers(cells, weights);
    append_numbers(cells, row.offsets);
    append_numbers(cells, row.scales);
    file_->write(cells);
    file_->write(row.data);
    nbyte_ += std::ssize(cells) + std::ssize(row.data);
    nsample_ += std::exchange(filled_, 0);
    is_rounded_ |= row.is_rounded;
    ++nrow_;
  }

  void set_count(std::string_view key, Index count) {
    const std::size_t card = headers_.rfind(fmt::format("{:<8}= ", key));
    file_->overwrite(static_cast<Index>(card) + 10, fmt::format("{:>20}", count));
  }

  void finish() override {
    if (filled_ > 0) write_row();
    file_->write(std::string(round_up(nbyte_, block_nbyte) - nbyte_, '\0'));
    if (OutputFile::is_stream(file_->path())) return;
    set_count("NAXIS2", nrow_);
    set_count("NSTOT", nsample_);
    if (is_rounded_)
      log(Severity::notice,
          fmt::format(
              "{}: its values are rounded to {} bits, with a scale for each row and channel",
              file_->path().string(), nbit_));
  }

  Arrangement layout_;
  Scale times_;
  SkyPosition position_{};
  std::vector<double> frequencies_;
  Index npol_ = 1;
  Index nchan_ = 1;
  int nbit_ = 32;
  Index row_nsample_ = 1;
  std::string headers_;
  OutputFile* file_ = nullptr;
  std::shared_ptr<void> memory_;
  /// The row under way, and the lost elements of each of its channels.
  std::vector<float> values_;
  std::vector<Index> nlost_;
  Index filled_ = 0;
  Index nrow_ = 0;
  Index nsample_ = 0;
  Index nbyte_ = 0;
  bool is_rounded_ = false;
};

}  // namespace

Value::Map feed_cards() {
  return {{"FD_POLN", "LIN"}, {"FD_HAND", 1},  {"FD_SANG", 0.0},
          {"FD_XYPH", 0.0},   {"BE_PHASE", 0}, {"BE_DCC", 0}};
}

std::unique_ptr<Block> make_sink(WriteOptions options) {
  return std::make_unique<PsrfitsSink>(std::move(options));
}

}  // namespace bifrost::detail::fits
