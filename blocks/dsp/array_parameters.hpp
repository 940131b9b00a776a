#pragma once

#include <bifrost/blocks/pipeline/parameter_types.hpp>
#include <bifrost/core/array/array.hpp>

namespace bifrost {

/// A number, nested lists, or the name of a .npy file or of a table of text. A complex number is
/// text, such as "1-2j". Null stands for no array.
template <>
struct ParameterType<Array> {
  static std::string name() { return "array"; }
  static Array read(const Value& value);
  /// Of a large one, only the type and shape.
  static Value show(const Array& array);
};

namespace detail {

inline bool is_given(const ArrayView& array) { return array.data() != nullptr; }

/// A copy in host memory, as f64 or cf64. Throws unless it has numbers, all of them finite.
Array finite_numbers(const ArrayView& array);

/// Fills `fields` from a list of numbers, of which the first `nrequired` must be there.
void read_numbers(const Value& value, std::size_t nrequired, const std::vector<double*>& fields,
                  const std::string& form);

}  // namespace detail
}  // namespace bifrost
