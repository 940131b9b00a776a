#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/cuda/program.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/core/ops/fft/fft.hpp>
#include <bifrost/core/ops/grid/gridding_cpu.hpp>
#include <bifrost/core/ops/grid/imager.hpp>
#include <bifrost/core/ops/plan/staging.hpp>
#include <numbers>

// The grid is twice as fine as the image needs on each of its three axes. Visibilities are spread
// with the exponential of a semicircle (Barnett, Magland and af Klinteberg 2019), and the image is
// divided by that kernel's transform.
namespace bifrost::detail {
namespace {

constexpr double kernel_reach = gpu::spread_side / 2.0;
constexpr double first_plane = kernel_reach - 1;
constexpr double one_turn = 2 * std::numbers::pi;

double spread_kernel(double cells) {
  const double share = cells / kernel_reach;
  return std::exp(2.3 * gpu::spread_side * (std::sqrt(1 - share * share) - 1));
}

double kernel_transform(double turns_per_cell) {
  constexpr int npoint = 12;
  static const auto values = [] {
    std::array<double, npoint> table{};
    for (int i = 0; i < npoint; ++i) table[i] = spread_kernel((i + 0.5) * kernel_reach / npoint);
    return table;
  }();
  double sum = 0;
  for (int i = 0; i < npoint; ++i)
    sum += values[i] * std::cos(one_turn * turns_per_cell * (i + 0.5) * kernel_reach / npoint);
  return 2 * sum * kernel_reach / npoint;
}

Array weight_table() {
  const Array table("f32", {gpu::spread_nplace, gpu::spread_pitch});
  for (Index place = 0; place < gpu::spread_nplace; ++place) {
    const double position = first_plane + (static_cast<double>(place) + 0.5) / gpu::spread_nplace;
    for (int cell = 0; cell < gpu::spread_side; ++cell)
      std::fill_n(&table.at<float>({place, Index{2} * cell}), 2,
                  static_cast<float>(spread_kernel(cell - position)));
  }
  return table;
}

}  // namespace

Imager::Imager(const Geometry& geometry) : geometry_(geometry), size_(2 * geometry.npix) {
  const double corner = geometry.pixel * static_cast<double>(geometry.npix) / std::numbers::sqrt2;
  half_depth_ = (1 - std::sqrt(std::max(0.0, 1 - corner * corner))) / 2;
  const double per_metre = std::copysign(1 / speed_of_light, geometry.highest_hz);
  const double highest = std::abs(geometry.highest_hz);
  const double cells = geometry.pixel * static_cast<double>(size_);
  const auto nstation = static_cast<int>(geometry.positions.size());
  uses_.resize(geometry.positions.size() * geometry.positions.size());
  double deepest = 0;
  for (int i = 0; i < nstation; ++i) {
    for (int j = 0; j < i; ++j) {
      // A baseline and its reverse say the same, so none need point down.
      const bool reverses = (geometry.positions[j][2] - geometry.positions[i][2]) * per_metre < 0;
      const auto [from, to] = reverses ? std::pair(j, i) : std::pair(i, j);
      const auto along = [&, from = from, to = to](int axis) {
        return geometry.positions[to][axis] - geometry.positions[from][axis];
      };
      if (std::hypot(along(0), along(1), along(2)) < geometry.min_baseline_m) continue;
      const double up = along(2) * per_metre;
      const gpu::Baseline baseline{from,
                                   to,
                                   -along(0) * per_metre * cells,
                                   along(1) * per_metre * cells,
                                   4 * half_depth_ * up,
                                   (1 - half_depth_) * up};
      if (std::max(std::abs(baseline.x), std::abs(baseline.y)) * highest >=
          static_cast<double>(geometry.npix) - kernel_reach - 1) {
        ++ntoo_long_;
        continue;
      }
      deepest = std::max(deepest, baseline.plane * highest);
      baselines_.push_back(baseline);
      uses_[static_cast<std::size_t>(i) * nstation + j] = reverses ? Use::reversed : Use::forward;
    }
  }
  constexpr double negligible_depth = 1e-4;
  if (deepest > negligible_depth)
    nplane_ = static_cast<Index>(std::min(deepest + 1e-6, 1e9)) + gpu::spread_side;
}

Index Imager::nbyte() const { return nbyte_of("cf32", {2 * nplane_ + 1, size_, size_}); }

Array Imager::pixel_factors() const {
  const Index npix = geometry_.npix;
  const Index middle = npix / 2;
  std::vector<double> across(npix);
  for (Index i = 0; i < npix; ++i) {
    // The grid's origin is in its middle.
    across[i] = ((i - middle) % 2 == 0 ? 1 : -1) /
                kernel_transform(static_cast<double>(i - middle) / static_cast<double>(size_));
  }
  const Array factors("cf32", {npix, npix, 2});
  std::complex<float>* next = factors.values<std::complex<float>>().data();
  for (Index y = 0; y < npix; ++y) {
    for (Index x = 0; x < npix; ++x) {
      const double sine = geometry_.pixel * std::hypot(y - middle, x - middle);
      const double turns =
          (std::sqrt(std::max(0.0, 1 - sine * sine)) - 1 + half_depth_) / (4 * half_depth_);
      std::complex<double> factor = sine > 1 ? std::nan("") : across[y] * across[x];
      if (nplane_ > 1)
        factor *= std::polar(1 / kernel_transform(turns), one_turn * first_plane * turns);
      *next++ = std::complex<float>(factor);
      *next++ = nplane_ > 1 ? std::complex<float>(std::polar(1.0, -one_turn * turns)) : 1;
    }
  }
  return factors;
}

void Imager::prepare(Space space) {
  const auto placed = [&](const Array& array) { return on_gpu(space) ? uploaded(array) : array; };
  if (on_gpu(space)) baselines_on_gpu_ = uploaded(bytes_of(baselines_));
  weights_ = placed(weight_table());
  factors_ = placed(pixel_factors());
  grid_ = Array("cf32", {nplane_, size_, size_}, working_space(space));
  transformed_ = Array("cf32", grid_.shape(), grid_.space());
  transform_.emplace(bifrost::prepare(grid_, FftOptions{.axes = {1, 2}}));
}

std::array<double, 2> Imager::nmissing(const Gap& gap, Index stokes) const {
  const Box& box = gap.box;
  std::array<double, 2> counts{};
  for (Index i = box.begin[2]; i < box.end(2); ++i) {
    const auto row = uses_.begin() + i * std::ssize(geometry_.positions);
    for (const Use use : {Use::forward, Use::reversed}) {
      const auto count = static_cast<double>(std::count(row + box.begin[4], row + box.end(4), use) *
                                             box.extent[1]);
      for (Index p = box.begin[3]; p < box.end(3); ++p) {
        for (Index q = box.begin[5]; q < box.end(5); ++q) {
          if ((p == q) == (stokes < 2)) counts[use == Use::forward ? p : q] += gap.missing * count;
        }
      }
    }
  }
  return counts;
}

void Imager::make(const Request& request, const ArrayView& out, WorkerPool& pool) const {
  const bool is_gpu = on_gpu(out.space());
  const Index npix = geometry_.npix;
  gpu::ImagerArguments job{
      .baselines = is_gpu ? pointer_to<gpu::Baseline>(baselines_on_gpu_) : baselines_.data(),
      .nbaseline = nbaseline(),
      .matrices = pointer_to<gpu::Pair<float>>(request.matrices),
      .ninput = std::ssize(geometry_.positions) * geometry_.npol,
      .npol = geometry_.npol,
      .stokes = request.stokes,
      .nchan = request.matrices.shape()[0],
      .first_hz = request.first_hz,
      .step_hz = request.step_hz,
      .values = nullptr,
      .weights = pointer_to<float>(weights_),
      .grid = pointer_to<gpu::Pair<float>>(grid_),
      .size = size_,
      .nplane = nplane_,
      .first_plane = first_plane,
      .factors = pointer_to<gpu::Pair<float>>(factors_),
      .image = pointer_to<float>(out),
      .npix = npix,
      .first_scale = static_cast<float>(request.scales[0]),
      .second_scale = static_cast<float>(request.scales[1])};
  const auto launch = [&](const char* kernel, Index nitem) {
    cuda::Program("core/ops/grid/imager.cu", {}).launch(kernel, grid_for(nitem), &job);
  };
  fill_zero(grid_);
  if (is_gpu) {
    Scratch scratch(Space::cuda);
    job.values = scratch.values<gpu::Pair<float>>(job.nbaseline * job.nchan);
    launch("turn_values", job.nbaseline * job.nchan);
    launch("spread_values", job.nbaseline * gpu::spread_side * gpu::spread_side *
                                (nplane_ > 1 ? gpu::spread_side : 1));
  } else {
    const Index nband = pool.nthread() == 1 ? 1 : std::min(Index{4} * pool.nthread(), size_ / 16);
    pool.run(nband, [&](Index band) {
      spread_baselines(job, {size_ * band / nband, size_ * (band + 1) / nband});
    });
  }
  (*transform_)(grid_, transformed_);
  job.grid = pointer_to<gpu::Pair<float>>(transformed_);
  if (is_gpu) return launch("join_planes", npix * npix);
  pool.run(npix, [&](Index y) {
    for (Index x = 0; x < npix; ++x) job.image[y * npix + x] = pixel_of(job, y, x);
  });
}

}  // namespace bifrost::detail
