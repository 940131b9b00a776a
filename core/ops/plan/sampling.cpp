#include <bifrost/core/header/units.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/plan/sampling.hpp>

namespace bifrost::detail {

double rate_along(const Axis& axis, std::optional<double> given) {
  if (given && !(*given > 0 && std::isfinite(*given)))
    fail("the sample rate is {}, but must be a positive number", *given);
  if (given) return *given;
  if (!axis.scale || axis.scale->step == 0)
    fail("the axis '{}' has no scale, so its sample rate must be given", axis.label);
  return (1 / (is_time_unit(axis.unit) ? axis.scale_in("s") : *axis.scale).step).abs().to_double();
}

void check_frequency(std::string_view name, double frequency, double rate, bool is_inside) {
  if (!(frequency >= 0) || (is_inside && frequency == 0))
    fail("{} is {}, but must be {}", name, frequency, is_inside ? "above 0" : "0 or more");
  if (frequency > rate / 2 || (is_inside && frequency == rate / 2)) {
    throw BeyondNyquist(fmt::format("{} is {}, which is {} the Nyquist frequency of {}", name,
                                    frequency, is_inside ? "not below" : "beyond", rate / 2));
  }
}

}  // namespace bifrost::detail
