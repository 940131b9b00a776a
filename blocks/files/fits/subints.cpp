#include <algorithm>
#include <bifrost/blocks/files/fits/subints.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/ops/convert/packing.hpp>
#include <bit>
#include <cmath>
#include <cstring>

namespace bifrost::detail::fits {
namespace {

template <class Number, class Bits>
std::vector<double> from_big_endian(const InputFile& file, Index position, Index count) {
  std::vector<Bits> words(count);
  file.read(position, count * Index{sizeof(Bits)}, reinterpret_cast<std::byte*>(words.data()));
  std::vector<double> numbers(count);
  std::ranges::transform(words, numbers.begin(), [](Bits word) {
    return std::bit_cast<Number>(
        static_cast<Bits>(__builtin_bswap64(word) >> (64 - 8 * sizeof word)));
  });
  return numbers;
}

void require_search_mode(const Table& table) {
  const std::string mode = lower_case(table.primary.text("OBS_MODE"));
  if (mode.starts_with("psr") || mode.starts_with("cal") || mode.starts_with("fold") ||
      (!mode.starts_with("s") && table.keys.integer("NBIN", 0) > 1)) {
    fail("it is PSRFITS in fold mode (OBS_MODE {}), but only search mode is read",
         table.primary.text("OBS_MODE"));
  }
  if (table.data_offset == 0) {
    fail("it is FITS with no SUBINT table, but only PSRFITS in search mode is read");
  }
  if (table.keys.integer("NBIN", 0) > 1)
    fail("its NBIN is {}, but search mode has 1", table.keys.text("NBIN"));
}

}  // namespace

Subints::Subints(InputFile file)
    : file_(std::move(file)), table_(library().describe(file_.plain_name(), "SUBINT")) {
  require_search_mode(table_);
  npol_ = table_.keys.required_integer("NPOL", 1);
  nchan_ = table_.keys.required_integer("NCHAN", 1);
  row_nsample_ = table_.keys.required_integer("NSBLK", 1);
  if (column("DATA") == nullptr) fail("its SUBINT table has no DATA column");
  data_ = *column("DATA");
  choose_code_type();
  for (const char* name : {"DAT_FREQ", "DAT_WTS", "DAT_SCL", "DAT_OFFS"}) {
    const Column* cells = column(name);
    if (cells != nullptr && cells->repeat != nchan_ && cells->repeat != nchan_ * npol_)
      fail("its {} has {} entries for {} channels and {} polarisations", name, cells->repeat,
           nchan_, npol_);
  }
  zero_ = table_.keys.number("ZERO_OFF").value_or(0).to_double();
  count_rows();
}

void Subints::choose_code_type() {
  const Index nbit = table_.keys.required_integer("NBITS", -32);
  const bool is_bytes = data_.type == 'B' || data_.type == 'X';
  const bool is_signed = table_.keys.integer("SIGNINT", 0) == 1;
  if (is_bytes && nbit > 0 && 8 % nbit == 0) {
    code_type_ = {is_signed ? DType::Kind::signed_integer : DType::Kind::unsigned_integer,
                  static_cast<int>(nbit)};
  } else if (data_.type == 'I' && nbit == 16) {
    code_type_ = "i16";
  } else if ((data_.type == 'J' || data_.type == 'E') && std::abs(nbit) == 32) {
    code_type_ = data_.type == 'J' ? "i32" : "f32";
  } else {
    fail(
        "its NBITS is {} in a column of type {}, but only 1, 2, 4 and 8 in B or X, 16 in I, and 32 "
        "in J or E are read",
        nbit, data_.type);
  }
  if (is_bytes && (nbit < 8 || is_signed) && (data_.scale != 1 || data_.zero != 0))
    fail(
        "its DATA column scales bytes that are packed or signed (TSCAL, TZERO), which is not read");
  const Index needed = checked_product(checked_product(nchan_, npol_),
                                       checked_product(row_nsample_, std::abs(nbit)));
  const Index held =
      checked_product(data_.repeat, data_.type == 'X' ? 1 : std::max<Index>(8, std::abs(nbit)));
  if (divide_up(needed, 8) != divide_up(held, 8)) {
    fail("NSBLK, NPOL, NCHAN and NBITS make {} bytes a row, but its DATA column has {}",
         divide_up(needed, 8), divide_up(held, 8));
  }

  first_signed_pol_ = npol_;
  const std::string backend = table_.primary.text("BACKEND");
  if (nbit == 8 && npol_ == 4 && data_.zero == 0 && table_.keys.text("SIGNINT").empty() &&
      table_.keys.text("ZERO_OFF").empty() &&
      (backend == "GUPPI" || backend == "PUPPI" || backend == "VEGAS")) {
    first_signed_pol_ = table_.keys.text("POL_TYPE") == "IQUV" ? 1 : 2;
    log(Severity::notice,
        fmt::format("{}: its last {} products are taken for signed, as {} writes them",
                    file_.path().string(), npol_ - first_signed_pol_, backend));
  }
}

void Subints::count_rows() {
  const Index present = std::max<Index>(0, file_.size() - table_.data_offset) / table_.row_nbyte;
  nrow_ = std::min(present, table_.nrow);
  if (present < table_.nrow) {
    return warn("{}: the file is cut short: it has {} of its {} rows", file_.path().string(),
                present, table_.nrow);
  }
  // A recorder that is still at work, or that crashed, has not counted its last rows.
  const Index heap_nbyte = table_.keys.integer("PCOUNT", 0).value_or(0);
  const Index end = round_up(table_.data_offset + nrow_ * table_.row_nbyte, block_nbyte);
  if (heap_nbyte > 0 || end >= file_.size() || file_.read_text(end, 8) == "XTENSION") return;
  const auto is_padding = [&](Index row) {
    return file_
               .read_text(table_.data_offset + row * table_.row_nbyte,
                          std::min(block_nbyte, table_.row_nbyte))
               .find_first_not_of('\0') == std::string::npos;
  };
  for (nrow_ = present; nrow_ > table_.nrow && is_padding(nrow_ - 1);) --nrow_;
  if (nrow_ > table_.nrow)
    warn("{}: its header counts {} rows, but its bytes make {}, which are read",
         file_.path().string(), table_.nrow, nrow_);
}

const Column* Subints::column(std::string_view name) const {
  const auto found = std::ranges::find(table_.columns, name, &Column::name);
  return found == table_.columns.end() || found->repeat == 0 ? nullptr : &*found;
}

std::vector<double> Subints::cell(Index row, std::string_view name, Index most) const {
  const Column* cells = column(name);
  if (cells == nullptr) return {};
  if (cells->type != 'E' && cells->type != 'D')
    fail("its column {} is of type {}, but must be E or D", name, cells->type);
  const auto read = cells->type == 'E' ? from_big_endian<float, std::uint32_t>
                                       : from_big_endian<double, std::uint64_t>;
  std::vector<double> numbers = read(file_, position(row, *cells), std::min(most, cells->repeat));
  for (double& number : numbers) number = number * cells->scale + cells->zero;
  return numbers;
}

std::array<double, 2> Subints::band_edges(Index row) const {
  const std::vector<double> table = cell(row, "DAT_FREQ", nchan_);
  return table.empty() ? std::array<double, 2>{} : std::array{table.front(), table.back()};
}

Subints::Calibration Subints::calibration(Index row) const {
  const Index size = npol_ * nchan_;
  const auto filled = [&](std::string_view name, Index count, double usual) {
    std::vector<double> numbers = cell(row, name, count);
    if (numbers.empty()) numbers.assign(count, usual);
    while (std::ssize(numbers) < count) numbers.push_back(numbers[numbers.size() - nchan_]);
    return numbers;
  };
  const std::vector<double> scales = filled("DAT_SCL", size, 1);
  const std::vector<double> offsets = filled("DAT_OFFS", size, 0);
  std::vector<double> weights = filled("DAT_WTS", size, 1);
  if (!std::equal(weights.begin() + nchan_, weights.end(), weights.begin(),
                  [](double one, double other) { return one == other || std::isnan(one + other); }))
    fail("{}: its DAT_WTS differs between polarisations, which is not read", file_.path().string());
  for (Index first = 0; first < size; first += nchan_) {
    for (Index i = 0; i < nchan_; ++i) {
      if (!std::isfinite(scales[first + i] + offsets[first + i] + weights[i])) weights[i] = 0;
    }
  }

  Calibration result;
  Scaling& scaling = result.scaling;
  scaling.zero = static_cast<float>((zero_ - data_.zero) / data_.scale);
  scaling.gains.resize(size);
  scaling.offsets.resize(size);
  result.changes_values = scaling.zero != 0 || first_signed_pol_ < npol_;
  for (Index pol = 0; pol < npol_; ++pol) {
    const double shift = pol < first_signed_pol_ ? 0 : 128;
    for (Index chan = 0, i = pol * nchan_; chan < nchan_; ++chan, ++i) {
      if (weights[chan] == 0) continue;
      scaling.gains[i] = static_cast<float>(data_.scale * scales[i] * weights[chan]);
      scaling.offsets[i] = static_cast<float>((offsets[i] - shift * scales[i]) * weights[chan]);
      result.changes_values |= scaling.gains[i] != 1 || scaling.offsets[i] != 0;
    }
  }
  // Small frames would leave the vector lanes idle.
  constexpr Index least_period = 256;
  for (Index i = 0; i < round_up(least_period, size) - size; ++i) {
    scaling.gains.push_back(scaling.gains[i]);
    scaling.offsets.push_back(scaling.offsets[i]);
  }
  for (Index chan = 0; chan < nchan_; ++chan) {
    if (weights[chan] != 0) continue;
    if (chan == 0 || weights[chan - 1] != 0) result.dead_channels.push_back({chan, chan});
    ++result.dead_channels.back().end;
  }
  scaling.changes_nothing = !result.changes_values && result.dead_channels.empty();
  return result;
}

void Subints::decode(Index row, Range elements, const Scaling& scaling, float* out) const {
  const int nbit = code_type_.component_nbit();
  const Index most = (Index{8} << 18) / std::max(8, nbit);
  for (Index first = elements.begin; first < elements.end; first += most, out += most) {
    const Index count = std::min(most, elements.end - first);
    const Index skipped = first * nbit % 8 / nbit;
    const Index nbyte = divide_up((skipped + count) * nbit, 8);
    Scratch scratch;
    const Index offset = position(row, data_) + first * nbit / 8;
    std::byte* codes = aligned_like(offset, scratch.bytes(nbyte + alignment_slack));
    file_.read(offset, nbyte, codes);
    if (nbit < 8) {
      std::byte* wide = scratch.bytes(skipped + count);
      unpack_bits(codes, code_type_, false, wide, skipped + count);
      codes = wide + skipped;
    }
    for (Index run = first / nchan_; first_signed_pol_ < npol_ && run * nchan_ < first + count;
         ++run) {
      const Index end =
          run % npol_ < first_signed_pol_ ? 0 : std::min(count, (run + 1) * nchan_ - first);
      for (Index i = std::max<Index>(0, run * nchan_ - first); i < end; ++i)
        codes[i] ^= std::byte{0x80};
    }
    scale_codes(codes, code_type_.with_nbit(std::max(8, nbit)), count, scaling,
                first % std::ssize(scaling.gains), out);
  }
}

Index Subints::count_blank_samples(Index row) const {
  constexpr Index piece = 64 << 10;
  const Index frame_nbit = npol_ * nchan_ * code_type_.component_nbit();
  for (Index end = divide_up(row_nsample_ * frame_nbit, 8); end > 0; end -= piece) {
    const Index begin = std::max<Index>(0, end - piece);
    const std::size_t last =
        file_.read_text(position(row, data_) + begin, end - begin).find_last_not_of('\0');
    if (last != std::string::npos)
      return std::max<Index>(
          0, row_nsample_ - divide_up(8 * (begin + static_cast<Index>(last) + 1), frame_nbit));
  }
  return row_nsample_;
}

}  // namespace bifrost::detail::fits
