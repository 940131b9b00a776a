// What is compiled at run time: `map`, users' functions, and the kernels of fused ones.

#include <nanobind/stl/array.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/functions/calls.hpp>
#include <bifrost/core/ops/functions/elementwise.hpp>
#include <bifrost/core/ops/functions/reducers.hpp>
#include <bifrost/core/ops/functions/reduction.hpp>
#include <bifrost/python/bindings/parts.hpp>

namespace bifrost::python {
namespace {

template <class Number, class... Others>
MapValue number_from(DType dtype, const void* bytes) {
  if (dtype == DType::of<Number>()) {
    Number number{};
    std::memcpy(static_cast<void*>(&number), bytes, sizeof number);
    return number;
  }
  if constexpr (sizeof...(Others) > 0) return number_from<Others...>(dtype, bytes);
  detail::fail("map takes no number of type {}", dtype.name());
}

enum class Role : std::uint8_t { array, vectors, number };

MapValue map_value(const ArrayView& view, Role role) {
  if (role != Role::number) return role == Role::array ? MapValue(view) : MapValue::vectors(view);
  return number_from<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                     std::uint16_t, std::uint32_t, std::uint64_t, float, double,
                     std::complex<float>, std::complex<double>>(view.dtype(), view.data());
}

void run_map(const std::string& code,
             const std::vector<std::tuple<std::string, ArrayView, Role>>& data,
             const std::vector<std::string>& axis_names,
             const std::optional<std::vector<Index>>& shape, const std::string& func_name,
             const std::string& extra_code) {
  MapValues values;
  for (const auto& [name, view, role] : data) values.emplace_back(name, map_value(view, role));
  MapOptions options{axis_names, std::nullopt, func_name, extra_code};
  if (shape) options.shape = to_shape(*shape);
  without_gil([&] { map(code, values, options); });
}

using Arguments = std::vector<std::pair<ArrayView, Role>>;
using Axes = std::optional<std::vector<int>>;
using Texts = std::vector<std::pair<std::string, std::string>>;

std::vector<MapValue> values_from(const Arguments& arguments) {
  std::vector<MapValue> values;
  values.reserve(arguments.size());
  for (const auto& [view, role] : arguments) values.push_back(map_value(view, role));
  return values;
}

auto described(const Results& results) {
  std::vector<std::string> names;
  names.reserve(results.dtypes.size());
  for (const DType dtype : results.dtypes) names.push_back(dtype.name());
  return std::tuple(names, from_shape(results.shape), std::string(to_string(results.space)));
}

void bind_users_functions(nb::module_& module) {
  using Text = const std::string&;
  using Outputs = const std::vector<ArrayView>&;
  nb::class_<Elementwise>(module, "Elementwise")
      .def("__init__",
           [](Elementwise* self, Text inputs, Text outputs, Text body, const Texts& bodies,
              Text preamble, Text name) {
             new (self) Elementwise({inputs, outputs, body, bodies, preamble, name});
           })
      .def("results",
           [](const Elementwise& self, const Arguments& inputs) {
             return described(without_gil([&] { return self.results(values_from(inputs)); }));
           })
      .def("__call__", [](const Elementwise& self, const Arguments& inputs, Outputs outputs) {
        without_gil([&] { self(values_from(inputs), outputs); });
      });
  nb::class_<Reduction>(module, "Reduction")
      .def("__init__",
           [](Reduction* self, Text inputs, Text outputs, Text state, Text map, Text combine,
              Text identity, Text finish, Text preamble, Text name) {
             new (self) Reduction(
                 {inputs, outputs, state, map, combine, identity, finish, preamble, name});
           })
      .def(
          "results",
          [](const Reduction& self, const Arguments& inputs, const Axes& axes, bool keepdims) {
            return described(
                without_gil([&] { return self.results(values_from(inputs), {axes, keepdims}); }));
          },
          nb::arg(), nb::arg().none(), nb::arg())
      .def(
          "__call__",
          [](const Reduction& self, const Arguments& inputs, Outputs outputs, const Axes& axes,
             bool keepdims) {
            without_gil([&] { self(values_from(inputs), outputs, {axes, keepdims}); });
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

// Each reducer is an operation, a name, a value and its type.
using SweepTexts = std::tuple<std::string, std::vector<std::array<std::string, 4>>, std::string>;

detail::Routine routine_from(const std::string& name,
                             const std::vector<std::tuple<std::string, bool, bool>>& parameters,
                             const Texts& carried, const std::vector<SweepTexts>& passes) {
  detail::Routine routine{name};
  for (const auto& [parameter, is_output, per_row] : parameters)
    routine.parameters.push_back({parameter, is_output, per_row});
  for (const auto& [field, dtype] : carried) routine.carried.push_back({field, dtype});
  for (const auto& [code, reducers, finish] : passes) {
    detail::Sweep& pass = routine.passes.emplace_back(detail::Sweep{code, {}, finish});
    for (const auto& [operation, total, value, dtype] : reducers)
      pass.reducers.push_back(detail::standard_reducer(operation, total, value, dtype));
  }
  return routine;
}

void call_routine(const detail::Routine& routine, const Arguments& arguments,
                  const std::vector<Index>& shape, const std::vector<int>& reduced_axes) {
  MapValues values;
  for (const auto& [view, role] : arguments)
    values.emplace_back(routine.parameters.at(values.size()).name, map_value(view, role));
  const detail::AxisSet reduced = detail::reduced_axes({reduced_axes}, to_shape(shape).rank());
  without_gil([&] {
    detail::concerning(routine.name,
                       [&] { detail::run_routine(routine, values, to_shape(shape), reduced); });
  });
}

}  // namespace

void bind_functions(nb::module_& module) {
  nb::enum_<Role>(module, "Role")
      .value("ARRAY", Role::array)
      .value("VECTORS", Role::vectors)
      .value("NUMBER", Role::number);
  module.def("map", run_map, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
  bind_users_functions(module);
  nb::class_<detail::Routine>(module, "Routine")
      .def(nb::new_(&routine_from))
      .def("__call__", call_routine);
  module.attr("MOST_ARRAYS") = detail::Routine::most_arrays;
  module.attr("MOST_NUMBERS") = detail::Routine::most_numbers;
  module.attr("MOST_STATE_NBYTE") = detail::Routine::most_state_nbyte;
}

}  // namespace bifrost::python
