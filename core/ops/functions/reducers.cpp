#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/functions/reducers.hpp>
#include <bifrost/core/ops/functions/signature.hpp>

namespace bifrost::detail {

Reducer standard_reducer(std::string_view operation, const std::string& name,
                         const std::string& value, DType dtype) {
  if (operation == "sum") return {name, {{"", wide_type(dtype)}}, value, "_numpy::add(a, b)", "0"};
  if (operation == "product")
    return {name, {{"", wide_type(dtype)}}, value, "_numpy::multiply(a, b)", "1"};

  const bool is_least = operation.ends_with("min");
  const std::string worst =
      fmt::format("_numpy::{}({}())", is_least ? "highest" : "lowest", type_in_code(dtype));
  if (operation == "min" || operation == "max")
    return {name, {{"", dtype}}, value, fmt::format("_numpy::{}imum(a, b)", operation), worst};
  if (operation != "argmin" && operation != "argmax") fail("there is no reducer '{}'", operation);
  return {name,
          {{"value", dtype}, {"index", "i64"}},
          value + ", _index",
          fmt::format("const bool takes = _numpy::replaces(a.value, b.value, _numpy::less({}), "
                      "b.index < a.index);\n"
                      "return {{takes ? b.value : a.value, takes ? b.index : a.index}};",
                      is_least ? "b.value, a.value" : "a.value, b.value"),
          worst + ", _numpy::highest(0LL)"};
}

}  // namespace bifrost::detail
