#pragma once

#include <bifrost/core/header/header.hpp>
#include <bifrost/core/host/error.hpp>

namespace bifrost::detail {

/// A frequency that the samples cannot hold, however many there are.
class BeyondNyquist : public Error {
 public:
  using Error::Error;
};

/// `given`, or else the samples in one of the axis's own unit, or in a second if that is a time.
double rate_along(const Axis& axis, std::optional<double> given);

/// Throws unless the frequency is from 0 to half the rate, and if `is_inside`, neither.
void check_frequency(std::string_view name, double frequency, double rate, bool is_inside);

}  // namespace bifrost::detail
