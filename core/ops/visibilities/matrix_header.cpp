#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/visibilities/matrix_header.hpp>
#include <cmath>

namespace bifrost::detail {
namespace {

constexpr const char* feeds_key = "feed_names";

// An array has no labels.
bool is_labelled_as(const Header& header, const std::vector<std::string>& labels) {
  return header.axes.size() == labels.size() + 1 &&
         std::equal(labels.begin(), labels.end(), header.axes.begin() + 1,
                    [](const std::string& label, const Axis& axis) {
                      return axis.length != streamed && (axis.label.empty() || axis.label == label);
                    });
}

}  // namespace

bool has_linear_feeds(const Axis& pols) {
  return pols.names.empty() || pols.names[0].find_first_of("RLYrly") != 0;
}

bool holds_storage(const Header& header) {
  return is_labelled_as(header, {"baseline", "freq", "stokes"});
}

MatrixSize matrix_size(const Header& header) {
  const Shape shape = header.shape();
  if (!is_labelled_as(header, {"freq", "station_i", "pol_i", "station_j", "pol_j"}) ||
      shape[2] != shape[4] || shape[3] != shape[5] ||
      (header.dtype != DType("cf32") && header.dtype != DType("cf64"))) {
    fail(
        "it needs visibilities as {} gives them, cf32 or cf64 [time, freq, station_i, pol_i, "
        "station_j, pol_j], but got {}",
        holds_storage(header) ? "convert_visibilities with fmt matrix" : "correlate",
        header.summary());
  }
  if (shape[3] > 2) fail("it takes one or two polarisations, but got {}", header.summary());
  return {shape[2], shape[3]};
}

Index station_of(Index baseline) {
  return static_cast<Index>((std::sqrt(8 * static_cast<double>(baseline) + 1) - 1) / 2);
}

Header stored(const Header& matrix) {
  const auto [nstation, npol] = matrix_size(matrix);
  Header header = matrix;
  Axis stokes{.label = "stokes", .length = npol * npol, .names = {"I", "Q", "U", "V"}};
  if (const Axis& pols = matrix.axes[3]; !has_linear_feeds(pols)) {
    stokes.names = {"AA+BB", "AA-BB", "AB+BA", "i(AB-BA)"};
    header.keys[feeds_key] = Value::List(pols.names.begin(), pols.names.end());
  }
  stokes.names.resize(stokes.length);
  header.axes = {
      matrix.axes[0], {"baseline", nstation * (nstation + 1) / 2}, matrix.axes[1], stokes};
  header.keys.erase("matrix_fill_mode");
  return header;
}

Header unstored(const Header& storage) {
  const Shape shape = storage.shape();
  const Index nstation = station_of(shape[1]);
  if (nstation * (nstation + 1) / 2 != shape[1] || (shape[3] != 1 && shape[3] != 4))
    fail("{} is not all the baselines of some stations, with 1 or 4 Stokes parameters",
         storage.summary());
  Axis pol{.label = "pol_i", .length = shape[3] == 4 ? 2 : 1, .names = {"X", "Y"}};
  pol.names.resize(pol.length);
  Header header = storage;
  if (const Value& feeds = find(storage.keys, feeds_key);
      feeds.is_list() && std::ssize(feeds.as_list()) == pol.length)
    std::ranges::transform(feeds.as_list(), pol.names.begin(), &Value::as_text);
  header.keys.erase(feeds_key);
  header.axes = {
      storage.axes[0], storage.axes[2], {"station_i", nstation}, pol, {"station_j", nstation}, pol};
  header.axes.back().label = "pol_j";
  return header;
}

}  // namespace bifrost::detail
