#include <bifrost/blocks/antennas/parameters.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>

namespace bifrost {

Antennas ParameterType<Antennas>::read(const Value& value) {
  if (value.is_null()) return {};
  if (value.is_text() && !detail::lower_case(value.as_text()).ends_with(".npy"))
    return read_antennas(value.as_text());
  const Array rows = ParameterType<Array>::read(value);
  if (rows.rank() != 2 || rows.shape()[1] < 2 || rows.shape()[1] > 3 || rows.dtype().is_complex())
    detail::fail("the positions are {}, but must be real, as [nstation, 3] or [nstation, 2]",
                 rows.shape().to_string());
  Antennas antennas;
  for (Index i = 0; i < rows.shape()[0]; ++i)
    std::copy_n(&rows.at<double>({i, 0}), rows.shape()[1],
                antennas.positions.emplace_back().begin());
  return antennas;
}

Value ParameterType<Antennas>::show(const Antennas& antennas) {
  if (antennas.positions.empty()) return {};
  Value::List rows;
  for (const auto& [east, north, up] : antennas.positions)
    rows.emplace_back(Value::List{east, north, up});
  return rows;
}

}  // namespace bifrost
