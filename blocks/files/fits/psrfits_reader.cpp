#include <algorithm>
#include <bifrost/blocks/files/fits/psrfits_writer.hpp>
#include <bifrost/blocks/files/fits/subints.hpp>
#include <bifrost/blocks/files/formats.hpp>
#include <bifrost/core/array/gap_list.hpp>
#include <bifrost/core/array/scratch.hpp>
#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <map>

namespace bifrost::detail {
namespace fits {
namespace {

bool matches(std::string_view first_bytes) { return first_bytes.starts_with("SIMPLE  ="); }

// DAT_FREQ decides. Where it has only 32 bits, keys that agree with it give the further digits.
std::optional<Scale> find_band(const Subints& rows) {
  const Index nchan = rows.nchan();
  const Rational stated_step = rows.table().keys.number("CHAN_BW").value_or(0);
  const auto centre = rows.table().primary.number("OBSFREQ");
  const std::vector<double> table =
      rows.nrow() > 0 ? rows.cell(0, "DAT_FREQ", nchan) : std::vector<double>();
  const auto about_centre = [&](const Rational& step) {
    return Scale{centre.value_or(0) - step * Rational(nchan - 1, 2), step};
  };
  if (std::ranges::all_of(table, [](double mhz) { return mhz == 0; }))
    return centre && stated_step != 0 ? std::optional(about_centre(stated_step)) : std::nullopt;
  if (!std::ranges::all_of(table, [](double mhz) { return std::abs(mhz) < 1e12; }))
    fail("its DAT_FREQ holds what is no frequency");

  const double rounding = std::max(std::abs(table.front()), std::abs(table.back())) *
                          (rows.column("DAT_FREQ")->type == 'E' ? 0x1p-23 : 0x1p-50);
  const auto fits = [&](const Scale& band, double tolerance) {
    const double first = band.offset.to_double();
    const double step = band.step.to_double();
    for (Index i = 0; i < nchan; ++i) {
      if (std::abs(table[i] - first - static_cast<double>(i) * step) > tolerance) return false;
    }
    return true;
  };
  const Rational first = table.front();
  const Rational step = nchan == 1 ? stated_step : (Rational(table.back()) - first) / (nchan - 1);
  for (const Scale& band : {about_centre(stated_step), about_centre(-stated_step),
                            Scale{first, stated_step}, Scale{first, -stated_step}}) {
    if (fits(band, rounding)) return band;
  }
  if (!fits({first, step}, std::max(2 * rounding, 1e-3 * step.abs().to_double())))
    fail("its channels are unevenly spaced, which is not read");
  return Scale{first, step};
}

std::vector<std::string> name_products(const std::string& type, Index npol) {
  if (npol == 4 && type == "IQUV") return {"I", "Q", "U", "V"};
  if (npol == 4 && type == "AABBCRCI") return {"AA", "BB", "CR", "CI"};
  if (npol == 2 && type == "AABB") return {"AA", "BB"};
  if (npol == 1 && (type == "AA" || type == "BB")) return {type};
  return {};
}

class PsrfitsRecording final : public JoinableRecording {
 public:
  PsrfitsRecording(InputFile file, const ReadOptions& options)
      : JoinableRecording("psrfits", file.path()),
        rows_(std::move(file)),
        row_nsample_(rows_.row_nsample()) {
    const Table& table = rows_.table();
    stored_nbit_ = rows_.code_type().component_nbit();
    stored_kind_ = rows_.code_type().kind();
    header_.axes = {{"time"},
                    {.label = "pol",
                     .length = rows_.npol(),
                     .names = name_products(table.keys.text("POL_TYPE"), rows_.npol())},
                    {.label = "freq", .length = rows_.nchan(), .unit = "MHz"}};
    header_.validate();
    count_frames(rows_.nrow() * table.row_nbyte, rows_.npol() * rows_.nchan() * stored_nbit_, 0);
    header_.axes[2].scale = find_band(rows_);
    if (rows_.nrow() > 0) {
      first_edges_ = rows_.band_edges(0);
      check_band(rows_.nrow() - 1);
    }
    header_.keys = table.primary.observation("SRC_NAME", "TELESCOP", "BACKEND");
    for (const auto& [card, usual] : feed_cards()) {
      const std::string text = table.primary.text(card);
      if (usual.is_text() && !text.empty()) header_.keys[lower_case(card)] = text;
      if (const auto number = usual.is_text() ? std::nullopt : parse_number(text))
        header_.keys[lower_case(card)] =
            usual.is_integer() ? Value(parse_integer(text).value_or(0)) : Value(*number);
    }
    if (find(header_.keys, "raj") == Value(0.0) && find(header_.keys, "dej") == Value(0.0))
      std::erase_if(header_.keys, [](const auto& key) {
        return key.first.starts_with("raj") || key.first.starts_with("dej");
      });

    std::optional<Rational> step = table.keys.number("TBIN");
    if (!step && options.sample_rate) step = 1 / Rational(*options.sample_rate);
    if (!step) fail("the header has no TBIN: give the sample rate (--sample-rate)");
    set_times(std::nullopt, *step);
    row_seconds_ = (*step * row_nsample_).to_double();
    const Index nbefore = count_rows_before();
    if (const auto day = table.primary.number("STT_IMJD")) {
      set_times(unix_from_mjd(*day) + table.primary.number("STT_SMJD").value_or(0) +
                    table.primary.number("STT_OFFS").value_or(0) +
                    *step * checked_product(nbefore, row_nsample_),
                *step);
    }
    place_rows();
    // The last row of a growing file may yet turn out to be padded.
    if (options.follow)
      nframe_ = std::max<Index>(0, nframe_ - row_nsample_);
    else if (nframe_ > 0)
      find_padding(nbefore);
  }

  bool searches_for_gaps() const override { return true; }

  bool gives_stored_values() override {
    rows_.file().reopen();
    for (Index row = 0; row < rows_.nrow(); ++row) {
      if (rows_.calibration(row).changes_values) return false;
    }
    return true;
  }

  Index window_nframe() const override {
    return std::max<Index>(1, (Index{8} << 23) / header_.frame_nbit());
  }

  void rest() override {
    loaded_.clear();
    rows_.file().close();
  }

  void will_read(Range frames) override {
    rows_.file().reopen();
    const Range slots{frames.begin / row_nsample_, divide_up(frames.end, row_nsample_)};
    std::erase_if(loaded_, [&](const auto& entry) {
      return entry.first < slots.begin || entry.first >= slots.end;
    });
    for (Index slot = slots.begin; slot < slots.end; ++slot) {
      const std::optional<Index> row = row_in(slot);
      if (!row || loaded_.contains(slot)) continue;
      loaded_[slot] = {*row, rows_.calibration(*row)};
      check_band(*row);
    }
  }

  void read(const Box& box, const ArrayView& out) const override {
    for (Index frame = box.begin[0]; frame < box.end(0);) {
      const Index slot = frame / row_nsample_;
      const auto loaded = loaded_.find(slot);
      const bool is_there = loaded != loaded_.end() && frame < padding_begin_;
      const Index end =
          std::min({box.end(0), (slot + 1) * row_nsample_, is_there ? padding_begin_ : nframe_});
      const ArrayView part = out.slice(0, frame - box.begin[0], end - box.begin[0]);
      if (is_there)
        read_row(loaded->second, box.with(0, frame % row_nsample_, end - frame), part);
      else
        zero_on_host(part);
      frame = end;
    }
  }

  void collect_gaps(Range frames, std::vector<Gap>& gaps) const override {
    const Box all = Box::whole(header_.shape(nframe_));
    const Range sampled{frames.begin, std::min(frames.end, padding_begin_)};
    for (Index slot = frames.begin / row_nsample_; slot * row_nsample_ < sampled.end; ++slot) {
      const Box row = all.with(0, slot * row_nsample_, row_nsample_);
      const auto loaded = loaded_.find(slot);
      if (!row_in(slot)) append_gap(gaps, {row}, 0, sampled);
      if (loaded == loaded_.end()) continue;
      for (const Range& dead : loaded->second.calibration.dead_channels)
        append_gap(gaps, {row.with(2, dead.begin, dead.size())}, 0, sampled);
    }
    if (padding_begin_ < nframe_)
      append_gap(gaps, {all.with(0, padding_begin_, nframe_ - padding_begin_)}, 0, frames);
  }

 private:
  struct Loaded {
    Index row = 0;
    Subints::Calibration calibration;
  };
  /// Rows that follow one another in time. A slot is the time of a row, counted from the first.
  struct Run {
    Index first_slot;
    Range rows;
  };

  void check_band(Index row) {
    const auto& band = header_.axes[2].scale;
    if (!band || has_band_moved_) return;
    const auto edges = rows_.band_edges(row);
    const double tolerance = 0.01 * band->step.abs().to_double();
    has_band_moved_ = !(std::abs(edges[0] - first_edges_[0]) <= tolerance &&
                        std::abs(edges[1] - first_edges_[1]) <= tolerance);
    if (has_band_moved_)
      warn("{}: its band moves from {}:{} to {}:{} MHz in row {}, but is taken to stay",
           header_.name, first_edges_[0], first_edges_[1], edges[0], edges[1], row + 1);
  }

  // In rows, from the start of the scan to that of a row.
  double stated_place(Index row) const {
    const std::vector<double> middle = rows_.cell(row, "OFFS_SUB", 1);
    return middle.empty() ? NAN : middle[0] / row_seconds_ - 0.5;
  }

  static bool is_whole(double place) {
    return place > -0.5 && place < 1e12 && std::abs(place - std::round(place)) < 0.01;
  }

  Index count_rows_before() const {
    const auto counted = rows_.table().keys.integer("NSUBOFFS", 0);
    const double place = rows_.nrow() > 0 ? stated_place(0) : NAN;
    const Index nbefore = is_whole(place) ? std::llround(place) : counted.value_or(0);
    if (place > -0.5 && std::abs(place - static_cast<double>(counted.value_or(nbefore))) > 0.51) {
      warn("{}: NSUBOFFS puts {} rows before it, and OFFS_SUB {:.6g}; {} is used", header_.name,
           counted.value_or(0), place, nbefore);
    }
    return nbefore;
  }

  void place_rows() {
    const Index nrow = rows_.nrow();
    runs_ = {{0, {0, nrow}}};
    const double first = nrow > 1 ? stated_place(0) : NAN;
    const double span = nrow > 1 ? stated_place(nrow - 1) - first : NAN;
    // Some programs leave OFFS_SUB the same in every row.
    if (std::isfinite(span) && span != 0 && std::abs(span - static_cast<double>(nrow - 1)) > 0.5) {
      if (auto runs = find_runs(first); !runs.empty())
        runs_ = std::move(runs);
      else
        warn(
            "{}: its OFFS_SUB does not rise by whole rows, so they are taken to follow one another",
            header_.name);
    }
    const Index nslot = runs_.back().first_slot + runs_.back().rows.size();
    constexpr Index sparsest = 1024;
    if (nslot > sparsest * nrow)
      fail("by OFFS_SUB its {} rows are spread over the time of {}: the clock jumps", nrow, nslot);
    nframe_ = checked_product(nslot, row_nsample_);
  }

  std::vector<Run> find_runs(double first_place) const {
    std::vector<Run> runs;
    for (Index row = 0, due = 0; row < rows_.nrow(); ++row) {
      const double place = stated_place(row) - first_place;
      if (!is_whole(place) || std::llround(place) < due) return {};
      if (row == 0 || std::llround(place) > due) runs.push_back({std::llround(place), {row, row}});
      ++runs.back().rows.end;
      due = std::llround(place) + 1;
    }
    return runs;
  }

  std::optional<Index> row_in(Index slot) const {
    const Run& run = *std::prev(std::ranges::upper_bound(runs_, slot, {}, &Run::first_slot));
    const Index row = run.rows.begin + slot - run.first_slot;
    return row < run.rows.end ? std::optional(row) : std::nullopt;
  }

  void find_padding(Index nbefore) {
    const Index stated = rows_.table().keys.integer("NSTOT", 0).value_or(0);
    // It counts the samples of the file, or those of the scan, with or without the lost rows.
    const Index own = stated - nbefore * row_nsample_;
    const Index nlost = nframe_ - rows_.nrow() * row_nsample_;
    for (const Index count : {stated, own, stated + nlost, own + nlost}) {
      if (count <= nframe_ - row_nsample_ || count > nframe_) continue;
      nframe_ = count;
      return;
    }
    // Fewer zero bits than this may be chance.
    constexpr Index least_nbit = 256;
    const Index nblank = rows_.count_blank_samples(rows_.nrow() - 1);
    if (nblank * rows_.npol() * rows_.nchan() * stored_nbit_ >= least_nbit)
      padding_begin_ = nframe_ - nblank;
  }

  // `box` counts from the start of the row.
  void read_row(const Loaded& loaded, const Box& box, const ArrayView& out) const {
    const Index size = rows_.npol() * rows_.nchan();
    const auto decode = [&](Index first, Index count, std::byte* into) {
      rows_.decode(loaded.row, {first, first + count}, loaded.calibration.scaling,
                   reinterpret_cast<float*>(into));
    };
    if (out.size() == box.extent[0] * size)
      return decode(box.begin[0] * size, out.size(), out.data());
    constexpr Index cheap_size = 4096;
    if (size <= cheap_size) {
      Scratch scratch;
      const ArrayView frames = scratch.array("f32", header_.shape(box.extent[0]));
      decode(box.begin[0] * size, frames.size(), frames.data());
      return copy_on_host(frames.window(box.with(0, 0, box.extent[0])), out);
    }
    std::byte* into = out.data();
    for (Index frame = box.begin[0]; frame < box.end(0); ++frame) {
      for (Index pol = box.begin[1]; pol < box.end(1); ++pol, into += 4 * box.extent[2])
        decode(frame * size + pol * rows_.nchan() + box.begin[2], box.extent[2], into);
    }
  }

  Subints rows_;
  Index row_nsample_;
  double row_seconds_ = 0;
  std::array<double, 2> first_edges_{};
  bool has_band_moved_ = false;
  std::vector<Run> runs_;
  Index padding_begin_ = std::numeric_limits<Index>::max();
  /// By slot.
  std::map<Index, Loaded> loaded_;
};

JoinableRecording::Pointer open(InputFile file, const ReadOptions& options) {
  return std::make_unique<PsrfitsRecording>(std::move(file), options);
}

}  // namespace
}  // namespace fits

const FileFormat& psrfits_format() {
  static const FileFormat format{
      "psrfits",       "PSRFITS", {".fits", ".sf"}, by_first_bytes<fits::matches>, fits::open,
      fits::make_sink, true};
  return format;
}

}  // namespace bifrost::detail
