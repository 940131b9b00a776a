#include <bifrost/blocks/antennas/uvh5_header.hpp>
#include <bifrost/blocks/files/arrangement.hpp>
#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/text.hpp>
#include <bifrost/core/host/version.hpp>
#include <numeric>

namespace bifrost::detail {
namespace {

template <class T>
ArrayView list_of(const std::vector<T>& items) {
  return {items.data(), DType::of<T>(), {std::ssize(items)}};
}

std::string feeds_of(const Axis& pols) {
  std::string given;
  for (const std::string& name : pols.names) given += lower_case(name.substr(0, 1));
  for (const std::string_view known : {"xy", "yx", "rl", "lr"}) {
    if (!given.empty() && known.starts_with(given)) return given;
  }
  return std::string("xy", pols.length);
}

// The numbers of AIPS, in the order of `Uvh5Sink`.
std::vector<std::int64_t> product_codes(const std::string& feeds) {
  const auto code = [&](int p, int q) {
    constexpr std::string_view products = "rr ll rl lr xx yy xy yx";
    return -1 - static_cast<std::int64_t>(products.find(std::string{feeds[p], feeds[q]})) / 3;
  };
  if (feeds.size() == 1) return {code(0, 0)};
  return {code(0, 0), code(1, 1), code(0, 1), code(1, 0)};
}

}  // namespace

Uvh5Header::Uvh5Header(const Header& matrices, Observatory observatory, std::string telescope)
    : observatory_(std::move(observatory)),
      site_(observatory_.site("UVH5")),
      telescope_(std::move(telescope)),
      channels_(matrices, "UVH5"),
      times_(times_of(matrices, "UVH5")),
      feeds_(feeds_of(matrices.axes[3])) {
  require_dates(times_, "UVH5");
  if (const Value& own = find(matrices.keys, "telescope"); telescope_.empty())
    telescope_ = own.is_text() ? own.as_text() : "unknown";
  const std::vector<Vector3>& positions = observatory_.positions();
  for (int second = 0; second < std::ssize(positions); ++second) {
    for (int first = 0; first <= second; ++first) {
      first_antennas_.push_back(first);
      second_antennas_.push_back(second);
      uvw_.push_back(minus(positions[second], positions[first]));
    }
  }
}

void Uvh5Header::put_antennas(hdf5::Tree& file) const {
  const Index count = std::ssize(observatory_.positions());
  const Index nfeed = std::ssize(feeds_);
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  Value::List names;
  Value::List feeds;
  std::vector<Vector3> positions;
  std::vector<double> angles;
  for (const Index i : numbers) {
    names.emplace_back(observatory_.names().empty() ? std::to_string(i)
                                                    : printable(observatory_.names()[i]));
    positions.push_back(to_earth_axes(site_, observatory_.positions()[i]));
    Value::List own;
    for (const char feed : feeds_) {
      own.emplace_back(std::string{feed});
      angles.push_back(feed == 'y' ? std::numbers::pi / 2 : 0);
    }
    feeds.emplace_back(own);
  }
  file.put("Header/antenna_names", names);
  file.put("Header/mount_type", Value::List(count, "fixed"));
  file.put("Header/feed_array", feeds);
  file.put_array("Header/feed_angle", {angles.data(), "f64", {count, nfeed}});
  file.put_array("Header/antenna_numbers", list_of(numbers));
  file.put_array("Header/antenna_positions", {positions.data(), "f64", {count, 3}});
}

void Uvh5Header::begin(hdf5::Tree& file) const {
  const Index nantenna = std::ssize(observatory_.positions());
  const std::vector<std::int64_t> products = product_codes(feeds_);
  const Value::Map fields{{"version", "1.2"},
                          {"history", "Written by Bifrost " BIFROST_VERSION ". "},
                          {"telescope_name", printable(telescope_)},
                          {"instrument", "Bifrost"},
                          {"telescope_frame", "itrs"},
                          {"latitude", site_.latitude_deg},
                          {"longitude", std::remainder(site_.longitude_deg, 360)},
                          {"altitude", site_.height_m},
                          {"vis_units", "uncalib"},
                          {"Nants_data", nantenna},
                          {"Nants_telescope", nantenna},
                          {"Nbls", uvw_.size()},
                          {"Nfeeds", feeds_.size()},
                          {"Nfreqs", channels_.count},
                          {"Npols", products.size()},
                          {"Nspws", 1},
                          {"Nphase", 1},
                          {"phase_center_catalog/0/cat_name", "zenith"},
                          {"phase_center_catalog/0/cat_type", "unprojected"},
                          {"phase_center_catalog/0/cat_frame", "altaz"},
                          {"phase_center_catalog/0/cat_lon", 0.0},
                          {"phase_center_catalog/0/cat_lat", std::numbers::pi / 2},
                          {"phase_center_catalog/0/info_source", "file"}};
  for (const auto& [name, value] : fields) file.put("Header/" + name, value);
  put_antennas(file);
  std::vector<double> centres(channels_.count);
  for (Index i = 0; i < channels_.count; ++i)
    centres[i] = channels_.sideband * channels_.signed_hz(i);
  file.put_array("Header/freq_array", list_of(centres));
  file.put_array("Header/channel_width",
                 list_of(std::vector(channels_.count, std::abs(channels_.step_hz))));
  file.put_array("Header/flex_spw_id_array", list_of(std::vector<std::int64_t>(channels_.count)));
  file.put_array("Header/spw_array", list_of(std::vector<std::int64_t>(1)));
  file.put_array("Header/polarization_array", list_of(products));
  append_baselines(file, 0);
}

void Uvh5Header::append_baselines(hdf5::Tree& file, Index count) const {
  const Rational middle = times_.at(ntime_) + times_.step / 2;
  const double sidereal_time = observatory_.sky_at(middle).sidereal_time();
  const std::map<std::string, double> shared{
      {"time_array", (mjd_from_unix(middle) + Rational(4'800'001, 2)).to_double()},
      {"integration_time", times_.step.to_double()},
      {"phase_center_app_ra", sidereal_time},
      {"phase_center_app_dec", site_.latitude_deg * degree},
      {"phase_center_frame_pa", 0}};
  for (const auto& [name, value] : shared)
    file.append("Header/" + name, list_of(std::vector(count, value)));
  file.append("Header/phase_center_id_array", list_of(std::vector<std::int32_t>(count)));
  file.append("Header/ant_1_array", {first_antennas_.data(), "i32", {count}});
  file.append("Header/ant_2_array", {second_antennas_.data(), "i32", {count}});
  file.append("Header/uvw_array", {uvw_.data(), "f64", {count, 3}});
}

void Uvh5Header::add_time(hdf5::Tree& file) {
  append_baselines(file, std::ssize(uvw_));
  ++ntime_;
}

// The counts are written at once, so they follow the rows that they count.
void Uvh5Header::checkpoint(hdf5::Tree& file) const {
  file.flush();
  file.put("Header/Ntimes", ntime_);
  file.put("Header/Nblts", ntime_ * std::ssize(uvw_));
  file.flush();
}

}  // namespace bifrost::detail
