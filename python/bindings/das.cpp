// Fibre-sensing graphs, with commands that are written in Python.

#include <bifrost/blocks/das/das.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/python/bindings/parts.hpp>

namespace bifrost::python {
namespace {

/// The name, whether it runs on a GPU, a writer's extension, and the function that plans it.
using GivenCommand = std::tuple<std::string, bool, std::string, nb::object>;

// It is valid only during the call that gets it.
nb::object region_of(const ArrayView& array) {
  return nb::cast(Region{nullptr, array.data(), array.space(), array.is_writable(), array.nbyte()});
}

nb::list regions_of(std::span<const ArrayView> arrays) {
  nb::list regions;
  for (const ArrayView& array : arrays) regions.append(region_of(array));
  return regions;
}

nb::object described(const das::Field& field) {
  const auto coordinates = [&](das::Dimension::Kind kind) {
    for (const das::Dimension* each : {&field.rows, &field.columns}) {
      if (each->kind == kind && each->coordinates) return nb::cast(*each->coordinates);
    }
    return nb::object(nb::none());
  };
  return nb::make_tuple(field.dtype.name(),
                        from_shape(field.is_flat ? Shape{field.rows.length} : field.shape()),
                        field.sample_rate, coordinates(das::Dimension::Kind::depth),
                        coordinates(das::Dimension::Kind::time));
}

// An axis that has kept its length is taken to be the same axis.
das::Field field_like(const das::Field& input, DType dtype, const std::vector<Index>& shape) {
  das::Field field{dtype,
                   {shape.at(0)},
                   {shape.size() > 1 ? shape[1] : 1},
                   shape.size() == 1,
                   input.sample_rate};
  for (const int axis : {0, 1}) {
    if (field.along(axis).length == input.along(axis).length) field.along(axis) = input.along(axis);
  }
  if (field.is_flat && shape[0] != input.rows.length && shape[0] == input.columns.length)
    field.rows = input.columns;
  return field;
}

das::Step planned(nb::handle plan, const das::Call& given, bool is_writer) {
  const WithGil gil;
  nb::list inputs;
  for (const das::Field& input : given.inputs) inputs.append(described(input));
  try {
    const auto [dtype, shape, function] =
        nb::cast<std::tuple<std::string, std::vector<Index>, nb::object>>(
            call(plan, {from_map(given.arguments).ptr(), inputs.ptr()}));
    das::Step step{field_like(given.inputs[0], dtype, shape)};
    const std::shared_ptr<nb::object> work = shared_reference(function);
    if (is_writer) {
      step.write = [work](std::span<const ArrayView> arrays, const std::filesystem::path& file) {
        const WithGil held;
        call(*work, {regions_of(arrays).ptr(), from_text(file.string()).ptr()});
      };
    } else {
      step.compute = [work](std::span<const ArrayView> arrays, const ArrayView& out) {
        const WithGil held;
        call(*work, {regions_of(arrays).ptr(), region_of(out).ptr()});
      };
    }
    return step;
  } catch (const nb::python_error& error) {
    detail::fail("{}", error.what());
  }
}

das::Command command_from(const GivenCommand& given) {
  const auto& [name, runs_on_gpu, extension, plan] = given;
  return {.name = name,
          .summary = "",
          .arguments = {},
          .plan = [plan = shared_reference(plan), is_writer = !extension.empty()](
                      const das::Call& each) { return planned(*plan, each, is_writer); },
          .runs_on_gpu = runs_on_gpu,
          .most_gathered = std::numeric_limits<int>::max(),
          .extension = extension};
}

}  // namespace

void bind_das(nb::module_& module) {
  nb::class_<das::Run>(module, "DasRun")
      .def(
          "__init__",
          [](das::Run* self, Pipeline& pipeline, nb::handle system, bool distpy_compat,
             bool double_precision, std::optional<double> follow,
             const std::vector<GivenCommand>& commands) {
            das::Options options{distpy_compat, double_precision, follow};
            for (const GivenCommand& each : commands)
              options.commands.push_back(command_from(each));
            const std::string file = to_text(system);
            new (self) das::Run(without_gil([&] { return das::Run(pipeline, file, options); }));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def_prop_ro("only_documents", &das::Run::only_documents)
      .def("report", [](const das::Run& self) {
        const das::Report report = self.report();
        return from_map(
            {{"processed", report.nprocessed},
             {"skipped", report.nskipped},
             {"failures", Value::List(report.failures.begin(), report.failures.end())},
             {"conventions", Value::List(report.conventions.begin(), report.conventions.end())}});
      });
}

}  // namespace bifrost::python
