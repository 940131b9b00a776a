#include <bifrost/core/header/gap_values.hpp>

namespace bifrost::detail {

Value gaps_to_value(std::span<const Gap> gaps) {
  const auto list_of = [](const Shape& shape) { return Value::List(shape.begin(), shape.end()); };
  Value::List list;
  for (const Gap& gap : gaps)
    list.emplace_back(Value::List{list_of(gap.box.begin), list_of(gap.box.extent), gap.missing});
  return list;
}

std::vector<Gap> gaps_from_value(const Value& value) {
  const auto shape_of = [](const Value& numbers) {
    Shape shape;
    for (const Value& number : numbers.as_list()) shape.push_back(number.as_integer());
    return shape;
  };
  std::vector<Gap> gaps;
  for (const Value& entry : value.as_list()) {
    const Value::List& parts = entry.as_list();
    gaps.push_back({{shape_of(parts.at(0)), shape_of(parts.at(1))}, parts.at(2).as_number()});
  }
  return gaps;
}

}  // namespace bifrost::detail
