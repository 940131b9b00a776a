#include <bifrost/blocks/das/command.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::das {

using detail::concerning;
using detail::fail;

Dimension Dimension::part(Index begin, Index end, Index step) const {
  const Index size = std::abs(step);
  Dimension result{std::max<Index>(0, ((step > 0 ? end - begin : begin - end) + size - 1) / size),
                   kind, rate / static_cast<double>(size)};
  result.is_spectrum = is_spectrum;
  if (!coordinates) return result;
  std::vector<double> kept(result.length);
  for (Index i = 0; i < result.length; ++i) kept[i] = (*coordinates)[begin + i * step];
  result.coordinates = std::make_shared<const std::vector<double>>(std::move(kept));
  return result;
}

double Call::number(std::string_view name) const {
  return concerning(name, [&] { return find(arguments, name).as_number(); });
}

Index Call::integer(std::string_view name, Index least, Index most) const {
  const double value = number(name);
  if (value != std::floor(value)) fail("{} is {}, but must be a whole number", name, value);
  if (value < static_cast<double>(least) || value > static_cast<double>(most))
    fail("{} is {}, but must be from {} to {}", name, value, least, most);
  return static_cast<Index>(value);
}

std::string Call::text(std::string_view name) const {
  return concerning(name, [&] { return find(arguments, name).as_text(); });
}

std::vector<double> Call::numbers(std::string_view name) const {
  const Value& value = find(arguments, name);
  if (!value.is_list()) return {number(name)};
  std::vector<double> result;
  for (const Value& each : value.as_list())
    result.push_back(concerning(name, [&] { return each.as_number(); }));
  return result;
}

int Call::axis() const {
  const auto given = static_cast<int>(integer("axis", -2, 1));
  return inputs[0].is_flat ? 0 : (given + 2) % 2;
}

}  // namespace bifrost::das
