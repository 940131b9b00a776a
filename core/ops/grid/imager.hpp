#pragma once

#include <array>
#include <bifrost/core/array/gap.hpp>
#include <bifrost/core/ops/grid/imager.cuh>
#include <bifrost/core/ops/plan/plan.hpp>
#include <bifrost/core/ops/plan/workspace.hpp>

namespace bifrost::detail {

inline constexpr double speed_of_light = 299'792'458;

/// Dirty images about the zenith, by gridding in three dimensions, so that antennas may have any
/// heights. East is to the left, and rows rise to the north.
class Imager {
 public:
  struct Geometry {
    /// East, north and up, in metres.
    std::vector<std::array<double, 3>> positions;
    Index npol = 1;
    /// The highest frequency, negative if the voltages are of a lower sideband.
    double highest_hz = 0;
    Index npix = 0;
    /// The direction cosine from one pixel to the next.
    double pixel = 0;
    double min_baseline_m = 0;
  };

  /// It allocates little until `prepare`.
  explicit Imager(const Geometry& geometry);
  Index nbyte() const;
  void prepare(Space space);

  Index nbaseline() const { return std::ssize(baselines_); }
  /// Those that are too long for the pixels, and so are left out.
  Index ntoo_long() const { return ntoo_long_; }

  /// How many baselines times channels a gap in the matrices stands for, in each of the two
  /// products that make I, Q, U or V.
  std::array<double, 2> nmissing(const Gap& gap, Index stokes) const;

  struct Request {
    /// Dense cf32 [channel, station, pol, station, pol].
    ArrayView matrices;
    double first_hz;
    double step_hz;
    Index stokes;
    /// For those two products.
    std::array<double, 2> scales;
  };
  /// `out` is dense f32 [row, column], and NaN below the horizon.
  void make(const Request& request, const ArrayView& out, WorkerPool& pool) const;

 private:
  Array pixel_factors() const;

  Geometry geometry_;
  Index size_;
  /// Half the range of the direction cosine towards the zenith.
  double half_depth_;
  Index nplane_ = 1;
  Index ntoo_long_ = 0;
  std::vector<gpu::Baseline> baselines_;
  enum class Use : std::uint8_t { none, forward, reversed };
  /// By [i, j], where i > j.
  std::vector<Use> uses_;

  Array baselines_on_gpu_;
  Array weights_;
  Array factors_;
  Array grid_;
  Array transformed_;
  std::optional<Operation> transform_;
};

}  // namespace bifrost::detail
