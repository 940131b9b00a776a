#include <bifrost/blocks/dsp/map_numbers.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/text.hpp>
#include <cmath>
#include <utility>

namespace bifrost {
namespace {

std::complex<double> read_complex(const Value& value) {
  if (!value.is_list()) return value.as_number();
  const Value::List& parts = value.as_list();
  if (parts.size() != 2)
    detail::fail("a complex number is a list of 2 numbers, not of {}", parts.size());
  return {parts[0].as_number(), parts[1].as_number()};
}

MapValue read_number(const Value& value) {
  if (value.is_list()) return std::complex<float>(read_complex(value));
  if (value.is_bool()) return value.as_bool();
  if (!value.is_integer()) return static_cast<float>(value.as_number());
  const std::int64_t whole = value.as_integer();
  return std::in_range<std::int32_t>(whole) ? MapValue(static_cast<std::int32_t>(whole)) : whole;
}

// Calls `use` with the number in its own type.
void visit_number(const MapValue& number, const auto& use) {
  const auto attempt = [&]<class T>(T typed) {
    if (number.dtype() != DType::of<T>()) return;
    std::memcpy(static_cast<void*>(&typed), number.scalar_bytes().data(), sizeof typed);
    use(typed);
  };
  std::apply([&](auto... each) { (attempt(each), ...); },
             std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                        std::uint16_t, std::uint32_t, std::uint64_t, float, double,
                        std::complex<float>, std::complex<double>>());
}

// As few digits as give the same float, so that 0.1F does not show as 0.10000000149.
template <class Real>
Value shown_real(Real value) {
  return detail::parse_number(fmt::format("{}", value)).value_or(value);
}

template <class T>
T read_as(const Value& value) {
  if constexpr (std::is_integral_v<T>) {
    const Value whole = value.is_bool() ? Value(value.as_bool() ? 1 : 0) : value;
    if (whole.is_number() && !whole.is_integer())
      detail::fail("the code was compiled for an integer, not {}: start it with one such as 1.0",
                   value.to_json());
    if (!std::in_range<T>(whole.as_integer()))
      detail::fail("{} does not fit its type, {}", value.to_json(), DType::of<T>().name());
    return static_cast<T>(whole.as_integer());
  } else {
    T number{};
    if constexpr (std::is_floating_point_v<T>) {
      number = static_cast<T>(value.as_number());
    } else {
      number = T(read_complex(value));
    }
    if (!std::isfinite(std::real(number)) || !std::isfinite(std::imag(number)))
      detail::fail("{} does not fit its type, {}", value.to_json(), DType::of<T>().name());
    return number;
  }
}

}  // namespace

MapValues ParameterType<MapValues>::read(const Value& value) {
  MapValues numbers;
  for (const auto& entry : value.as_map())
    numbers.emplace_back(
        entry.first, detail::concerning(entry.first, [&] { return read_number(entry.second); }));
  return numbers;
}

Value ParameterType<MapValues>::show(const MapValues& constants) {
  Value::Map shown;
  for (const auto& constant : constants) {
    if (constant.second.array()) continue;
    visit_number(constant.second, [&]<class T>(T number) {
      if constexpr (std::is_integral_v<T>) {
        shown[constant.first] = number;
      } else if constexpr (std::is_floating_point_v<T>) {
        shown[constant.first] = shown_real(number);
      } else {
        shown[constant.first] = Value::List{shown_real(number.real()), shown_real(number.imag())};
      }
    });
  }
  return shown;
}

void detail::change_numbers(MapValues& constants, const Value::Map& changes) {
  std::vector<std::string> names;
  for (const auto& [name, value] : constants) {
    if (!value.array()) names.push_back(name);
  }
  MapValues changed = constants;
  for (const auto& change : changes) {
    if (std::ranges::count(names, change.first) == 0)
      fail("there is no number '{}'{}", change.first, suggestion(change.first, names));
    MapValue& number =
        std::ranges::find(changed, change.first, &MapValues::value_type::first)->second;
    concerning(change.first, [&] {
      visit_number(MapValue(number), [&]<class T>(T) { number = read_as<T>(change.second); });
    });
  }
  constants = std::move(changed);
}

}  // namespace bifrost
