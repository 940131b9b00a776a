#pragma once

#include <bifrost/blocks/antennas/observatory.hpp>
#include <bifrost/blocks/files/hdf5/hdf5_library.hpp>

namespace bifrost::detail {

/// The group "Header" of a UVH5 file, for unprojected visibilities. Each time has the baselines
/// (0, 0), (0, 1), (1, 1), (0, 2) and so on.
class Uvh5Header {
 public:
  /// Throws if the stream lacks something that the format needs.
  Uvh5Header(const Header& matrices, Observatory observatory, std::string telescope);

  void begin(hdf5::Tree& file) const;
  void add_time(hdf5::Tree& file);
  void checkpoint(hdf5::Tree& file) const;

 private:
  void put_antennas(hdf5::Tree& file) const;
  void append_baselines(hdf5::Tree& file, Index count) const;

  Observatory observatory_;
  Site site_;
  std::string telescope_;
  ChannelCentres channels_;
  Scale times_;
  /// "xy" or "rl", in the stream's order.
  std::string feeds_;
  std::vector<std::int32_t> first_antennas_;
  std::vector<std::int32_t> second_antennas_;
  std::vector<Vector3> uvw_;
  Index ntime_ = 0;
};

}  // namespace bifrost::detail
