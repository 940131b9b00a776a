#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <bifrost/core/ops/spectrum/spectrum_stage.hpp>

namespace bifrost::detail {
namespace {

// From this many spectra on, one short sum has enough of them to fill the lanes by itself.
constexpr Index lane_filling_group = 32;
// Sums are moved to the output this often, so that rounding errors do not build up.
constexpr Index longest_run = 2048;

std::vector<WholeAxis> whole_axes_of(const SpectrumSettings& settings) {
  std::vector<WholeAxis> whole{{settings.axis, settings.length}};
  if (settings.pol_axis >= 0) {
    whole.push_back(
        {settings.pol_axis, nproduct(settings.mode), settings.mode != Detection::scalar});
  }
  return whole;
}

Products products_of(const SpectrumSettings& settings) {
  if (settings.pol_axis < 0 || settings.mode == Detection::stokes_i) return Products::total;
  return settings.mode == Detection::scalar ? Products::each : Products::cross;
}

class SpectrumStage final : public FoldStage {
 public:
  explicit SpectrumStage(const SpectrumSettings& settings)
      : FoldStage("f32", settings.fold, whole_axes_of(settings)),
        settings_(settings),
        products_(products_of(settings)) {}

  void prepare(const Resources& resources, Index nframe) override {
    FoldStage::prepare(resources, nframe);
    tables_ =
        SpectrumTables(settings_.length, settings_.shift,
                       takes_pairs_ && SpectrumTables::can_weave(settings_.length, products_));
  }

 private:
  /// A piece as the kernel sees it: a set of results, each the sum of a run of transforms.
  struct Runs {
    SpectrumInput kernel;
    const std::byte* in;
    float* out;
    Shape count;
    Shape in_steps;
    Shape out_steps;
    Index out_bin_step;
    Index out_pol_step;
    float scale;
  };

  Form configure(const Form& input) override {
    const int rank = input.order.rank();
    takes_pairs_ = input.dtype == DType("ci8") && rank > 1 &&
                   input.order[rank - 1] == settings_.pol_axis &&
                   input.order[rank - 2] == settings_.axis;
    Form form = FoldStage::configure(input);
    form.order = with_fastest(form.order, settings_.axis);
    form.work *= 8;
    return form;
  }

  Index nsum_floats() const {
    return (tables_.woven ? 1 : nsum(products_)) * tables_.sums_length();
  }

  Runs describe(const Piece& piece, Scratch& scratch) const {
    const int bin_axis = settings_.axis;
    const int pol_axis = settings_.pol_axis;
    ArrayView in = piece.in;
    if (tables_.woven && (in.strides()[pol_axis] != 1 || in.strides()[bin_axis] != 2)) {
      const Shape order = with_fastest(descending_order(in.strides()), bin_axis);
      in = converted(in, in.dtype(), with_fastest(order, pol_axis), scratch);
    }
    const bool paired = in.dtype() == DType::of<std::int8_t>().as_complex() && pol_axis >= 0 &&
                        in.strides()[pol_axis] == 1 && in.strides()[bin_axis] == 2;
    if (const DType cf32 = DType().as_complex();
        !paired && (in.dtype() != cf32 || in.strides()[bin_axis] != 1)) {
      in = converted(in, cf32, with_fastest(descending_order(in.strides()), bin_axis), scratch);
    }
    const double gain = settings_.input_scale / (paired ? ci8_gain : 1);
    Runs runs{.kernel = {.layout = paired ? SampleLayout::ci8_pairs : SampleLayout::cf32_rows,
                         .products = products_,
                         .npol = pol_axis < 0 ? 1 : 2,
                         .count = piece.group},
              .in = in.data(),
              .out = pointer_to<float>(piece.out),
              .count = piece.out.shape(),
              .in_steps = in.strides(),
              .out_steps = piece.out.strides(),
              .out_bin_step = piece.out.strides()[bin_axis],
              .out_pol_step = pol_axis < 0 ? 0 : piece.out.strides()[pol_axis],
              .scale = static_cast<float>(gain * gain)};
    for (Index& step : runs.in_steps) step *= in.dtype().element_nbit() / 8;
    runs.count[bin_axis] = 1;
    if (pol_axis >= 0) {
      runs.count[pol_axis] = 1;
      if (!paired) runs.kernel.pol_step = runs.in_steps[pol_axis];
    }
    if (const int axis = fold().axis; axis >= 0) {
      runs.kernel.step = runs.in_steps[axis];
      runs.in_steps[axis] *= piece.group;
    }
    return runs;
  }

  // Adds one run. Short transforms are dealt out to the lanes, with zeros in those left over.
  void add_run(SpectrumInput run, const std::byte* start, float* work, float* sums) const {
    run.start[0] = start;
    if (!tables_.side_by_side) return add_spectra(tables_, run, work, sums);
    const Index step = run.step;
    const Index left_over = run.count % tables_.lanes;
    for (int lane = 0; lane < tables_.lanes; ++lane) {
      run.start[lane] = lane < run.count ? start + lane * step : start;
    }
    run.step *= tables_.lanes;
    run.count /= tables_.lanes;
    add_spectra(tables_, run, work, sums);
    if (left_over == 0) return;

    Scratch scratch;
    const Index row_nbyte = tables_.length * (run.layout == SampleLayout::ci8_pairs ? 4 : 8);
    const Index nrow = run.layout == SampleLayout::ci8_pairs ? 1 : run.npol;
    std::byte* padded = scratch.bytes(tables_.lanes * nrow * row_nbyte);
    std::fill_n(padded, tables_.lanes * nrow * row_nbyte, std::byte{0});
    for (int lane = 0; lane < tables_.lanes; ++lane) {
      std::byte* rows = padded + lane * nrow * row_nbyte;
      for (Index row = 0; row < nrow && lane < left_over; ++row) {
        std::copy_n(start + run.count * run.step + lane * step + row * run.pol_step, row_nbyte,
                    rows + row * row_nbyte);
      }
      run.start[lane] = rows;
    }
    run.pol_step = row_nbyte;
    run.count = 1;
    add_spectra(tables_, run, work, sums);
  }

  void to_stokes(float* sums) const {
    if (settings_.mode != Detection::stokes) return;
    const Index n = tables_.sums_length();
    for (Index i = 0; i < n; ++i)
      sums[n + i] = std::exchange(sums[i], sums[i] + sums[n + i]) - sums[n + i];
    for (Index i = 2 * n; i < 4 * n; ++i) sums[i] *= 2;
  }

  void emit(const Runs& runs, const float* sums, int lane, bool overwrite, float* work,
            float* out) const {
    for (Index product = 0; product < nsum(products_); ++product) {
      if (tables_.woven) lane = products_ == Products::total ? -1 : 4 * static_cast<int>(product);
      const float* row = sums + (tables_.woven ? 0 : product * tables_.sums_length());
      float* bins = out + product * runs.out_pol_step;
      if (runs.out_bin_step == 1) {
        gather_bins(tables_, row, lane, runs.scale, overwrite, bins);
        continue;
      }
      gather_bins(tables_, row, lane, runs.scale, true, work);
      for (Index bin = 0; bin < tables_.length; ++bin) {
        float& result = bins[bin * runs.out_bin_step];
        result = overwrite ? work[bin] : result + work[bin];
      }
    }
  }

  // Gives each lane a result of its own, for short sums of short transforms.
  void add_across_lanes(Runs runs, bool overwrite, float* work, float* sums) const {
    Shape position = Shape::filled(runs.count.rank(), 0);
    for (bool more = true; more;) {
      std::array<float*, max_spectrum_lanes> outs{};
      int used = 0;
      for (; used < tables_.lanes && more; ++used, more = detail::advance(position, runs.count)) {
        runs.kernel.start[used] = runs.in + offset_of(position, runs.in_steps);
        outs[used] = runs.out + offset_of(position, runs.out_steps);
      }
      std::fill(runs.kernel.start.begin() + used, runs.kernel.start.end(), runs.in);
      std::fill_n(sums, nsum_floats(), 0.0F);
      add_spectra(tables_, runs.kernel, work, sums);
      to_stokes(sums);
      for (int lane = 0; lane < used; ++lane) emit(runs, sums, lane, overwrite, work, outs[lane]);
    }
  }

  void combine(const Box& input, Index group, const ArrayView& out, bool overwrite) const override {
    // A long sum that comes in several pieces stays in the kernel's order from one to the next.
    const Shape extent = piece_extent(input, group);
    const bool carries = !tables_.side_by_side && fold().axis >= 0 && extent[fold().axis] < group;
    const Index ncarried = carries ? extent.product() / extent[fold().axis] / tables_.length /
                                         (settings_.pol_axis < 0 ? 1 : 2)
                                   : 1;
    Scratch scratch;
    auto* work = scratch.values<float>(2 * tables_.work_length());
    auto* all_sums = scratch.values<float>(ncarried * nsum_floats());
    Index pending = 0;
    bool untouched = false;

    for_each_piece(input, group, out, overwrite, [&](const Piece& piece) {
      Scratch conversions;
      const Runs runs = describe(piece, conversions);
      if (tables_.side_by_side && piece.group < lane_filling_group) {
        return add_across_lanes(runs, piece.first, work, all_sums);
      }
      const bool fresh = pending == 0;
      if (fresh) untouched = piece.first;
      pending += piece.group;
      if (!carries || piece.last || pending >= longest_run) pending = 0;
      float* sums = all_sums;
      Shape position = Shape::filled(runs.count.rank(), 0);
      do {
        if (fresh) std::fill_n(sums, nsum_floats(), 0.0F);
        add_run(runs.kernel, runs.in + offset_of(position, runs.in_steps), work, sums);
        if (pending == 0) {
          to_stokes(sums);
          emit(runs, sums, tables_.side_by_side ? -1 : 0, untouched, work,
               runs.out + offset_of(position, runs.out_steps));
        }
        if (carries) sums += nsum_floats();
      } while (detail::advance(position, runs.count));
    });
  }

  SpectrumSettings settings_;
  Products products_;
  bool takes_pairs_ = false;
  SpectrumTables tables_;
};

}  // namespace

std::unique_ptr<Stage> spectrum_stage(SpectrumSettings settings, const Form& transformed) {
  // In scalar mode, an axis of length 2 that lies inside the transformed one is read as a pair.
  for (int axis = 0; axis < transformed.shape.rank() && settings.pol_axis < 0; ++axis) {
    if (transformed.shape[axis] == 2 && axis != settings.fold.axis &&
        transformed.cut_distance[axis] < transformed.cut_distance[settings.axis]) {
      settings.pol_axis = axis;
    }
  }
  return std::make_unique<SpectrumStage>(settings);
}

}  // namespace bifrost::detail
