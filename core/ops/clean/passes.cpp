#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/clean/passes.hpp>
#include <bifrost/core/ops/clean/repeats.cuh>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/copy/streaming.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <limits>

namespace bifrost::detail {
namespace {

constexpr std::string_view clean_kernels = "core/ops/clean/clean.cu";
// A ring of gulps this large does not fit in cache.
constexpr Index streamed_nbyte = 8 << 20;

// A CPU that reads it by column needs a copy whose rows share no cache sets.
gpu::CleanTile load_tile(const ArrayView& spectra, std::span<const Gap> gaps, const Box& box,
                         bool by_column, float* table, Scratch& scratch) {
  const auto touches = [&](const Gap& gap) {
    return gap.box.begin[0] < box.end(0) && gap.box.end(0) > box.begin[0];
  };
  ArrayView values = spectra.window(box);
  if (by_column || values.dtype() != DType("f32") || values.strides()[1] != 1 ||
      std::ranges::any_of(gaps, touches)) {
    values =
        scratch.array("f32", {box.extent[0], pitch_for(box.extent[1])}).slice(1, 0, box.extent[1]);
    convert(spectra.window(box), values);
    blank_gaps(gaps, box, values);
  }
  return {pointer_to<float>(values), values.strides()[0], box.extent[0], box.extent[1], table,
          spectra.shape()[1]};
}

}  // namespace

void blank_gaps(std::span<const Gap> gaps, const Box& box, const ArrayView& values) {
  Scratch scratch(values.space());
  ArrayView blank;
  for (const Gap& gap : gaps) {
    Box common = box;
    for (int axis = 0; axis < 2; ++axis) {
      const Index begin = std::max(gap.box.begin[axis], box.begin[axis]);
      common.begin[axis] = begin - box.begin[axis];
      common.extent[axis] = std::max<Index>(0, std::min(gap.box.end(axis), box.end(axis)) - begin);
    }
    if (common.extent.product() == 0) continue;
    if (blank.data() == nullptr) {
      const float nan = std::numeric_limits<float>::quiet_NaN();
      blank = scratch.array("f32", {1});
      strided_copy(ArrayView(&nan, "f32", {1}), blank);
    }
    strided_copy(blank.restrided(common.extent, {0, 0}), values.window(common));
  }
}

void find_padding(const ArrayView& spectra, std::vector<Gap>& gaps) {
  // Even 1-bit noise never repeats so many samples.
  constexpr Index least_nsample = 64;
  const Index nbyte = spectra.dtype().element_nbit() / 8;
  const Index nspectrum = spectra.shape()[0];
  const Index nchan = spectra.shape()[1];
  Scratch scratch;
  const ArrayView flags = scratch.array("u8", {nspectrum});
  auto* repeats = pointer_to<unsigned char>(flags);
  gpu::RepeatArguments arguments{pointer_to<unsigned char>(spectra),
                                 spectra.strides()[0] * nbyte,
                                 spectra.strides()[1] * nbyte,
                                 nbyte,
                                 nspectrum,
                                 nchan,
                                 repeats};
  if (on_gpu(spectra.space())) {
    Scratch device(Space::cuda);
    const ArrayView found = device.array("u8", {nspectrum});
    arguments.repeats = pointer_to<unsigned char>(found);
    cuda::Program(clean_kernels, {}).launch("find_repeats", grid_for(nspectrum), &arguments);
    strided_copy(found, flags);
  } else {
    for (Index time = 1; time < nspectrum; ++time)
      repeats[time] = static_cast<unsigned char>(gpu::repeats_previous(arguments, time));
  }
  for (Index first = 0, end = 1; first < nspectrum; first = end++) {
    while (end < nspectrum && repeats[end] != 0) ++end;
    if ((end - first - 1) * nchan >= least_nsample)
      gaps.push_back({{{first, 0}, {end - first, nchan}}});
  }
}

void take_moments(const ArrayView& spectra, std::span<const Gap> gaps, std::vector<float>& moments,
                  WorkerPool& pool) {
  const Index nspectrum = spectra.shape()[0];
  const Index nchan = spectra.shape()[1];
  const Index npart = divide_up(nspectrum, gpu::part_nspectrum);
  const float least_mean = spectra.dtype().is_floating() ? 0 : gpu::least_whole_mean;
  moments.resize(npart * gpu::nmoment * nchan);
  if (on_gpu(spectra.space())) {
    Scratch scratch(Space::cuda);
    const ArrayView table = scratch.array("u8", bytes_of(moments).shape());
    const gpu::MomentArguments arguments{load_tile(spectra, gaps, Box::whole(spectra.shape()),
                                                   false, pointer_to<float>(table), scratch),
                                         least_mean};
    cuda::Program(clean_kernels, {}).launch("take_moments", grid_for(npart * nchan), &arguments);
    return strided_copy(table, bytes_of(moments));
  }
  constexpr Index tile_nchan = 512;
  pool.run(npart, [&](Index part) {
    const Index first = part * gpu::part_nspectrum;
    for (Index channel = 0; channel < nchan; channel += tile_nchan) {
      const Box box{{first, channel},
                    {std::min<Index>(gpu::part_nspectrum, nspectrum - first),
                     std::min(tile_nchan, nchan - channel)}};
      Scratch scratch;
      moments_on_cpu({load_tile(spectra, gaps, box, true,
                                &moments[part * gpu::nmoment * nchan + channel], scratch),
                      least_mean});
    }
  });
}

void normalise(const ArrayView& spectra, std::span<const Gap> gaps, std::vector<float>& corrections,
               bool zero_dm, const ArrayView& out, WorkerPool& pool) {
  const Index nspectrum = spectra.shape()[0];
  const Index nchan = spectra.shape()[1];
  const auto run = [&](Index first, Index count, float* table, Scratch& scratch) {
    const Box box{{first, 0}, {count, nchan}};
    const ArrayView window = out.window(box);
    const bool has_rows = nchan == 1 || out.strides()[1] == 1;
    const bool streams =
        has_rows && !on_gpu(out.space()) && nchan >= 256 && out.nbyte() >= streamed_nbyte;
    const bool is_direct = has_rows && !streams;
    const ArrayView target =
        is_direct ? window : scratch.array("f32", {count, pitch_for(nchan)}).slice(1, 0, nchan);
    const gpu::NormaliseArguments arguments{load_tile(spectra, gaps, box, false, table, scratch),
                                            first % gpu::part_nspectrum, pointer_to<float>(target),
                                            target.strides()[0], zero_dm ? 1 : 0};
    if (on_gpu(out.space())) {
      cuda::Program(clean_kernels, {}).launch("normalise", {count, 32}, &arguments);
    } else {
      normalise_on_cpu(arguments, scratch.values<float>(nchan));
    }
    if (streams) {
      stream_rows(target.data(), 4 * target.strides()[0], window.data(), 4 * window.strides()[0],
                  count, 4 * nchan);
      finish_streaming();
    } else if (!is_direct) {
      strided_copy(target, window);
    }
  };
  if (on_gpu(out.space())) {
    Scratch scratch(Space::cuda);
    const ArrayView table = scratch.array("u8", bytes_of(corrections).shape());
    strided_copy(bytes_of(corrections), table);
    return run(0, nspectrum, pointer_to<float>(table), scratch);
  }
  const Index step = nchan > 256 ? 16 : gpu::part_nspectrum;
  pool.run(divide_up(nspectrum, step), [&](Index task) {
    const Index first = task * step;
    Scratch scratch;
    run(first, std::min(step, nspectrum - first),
        &corrections[first / gpu::part_nspectrum * gpu::ncorrection * nchan], scratch);
  });
}

}  // namespace bifrost::detail
