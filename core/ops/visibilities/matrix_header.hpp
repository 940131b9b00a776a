#pragma once

#include <bifrost/core/header/header.hpp>
#include <bifrost/core/header/keys.hpp>

// The headers of the two layouts of visibilities.
namespace bifrost::detail {

/// The value of `integration_key`, or 1 if the stream does not say.
inline double samples_per_integration(const Header& header) {
  const Value& count = find(header.keys, integration_key);
  return count.is_number() && count.as_number() > 0 ? count.as_number() : 1;
}

struct MatrixSize {
  Index nstation;
  Index npol;
};

/// Throws, saying what would help, unless it is a matrix of one or two polarisations.
MatrixSize matrix_size(const Header& header);

/// Whether they are X and Y, in that order, as far as their names say.
bool has_linear_feeds(const Axis& pols);

bool holds_storage(const Header& header);
Header stored(const Header& matrix);
Header unstored(const Header& storage);

/// The higher of the two stations of a baseline in storage.
Index station_of(Index baseline);

}  // namespace bifrost::detail
