#include <bifrost/core/array/strided_copy.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/ops/convert/convert.hpp>
#include <bifrost/core/ops/operations.hpp>
#include <bifrost/python/bindings/parts.hpp>
#include <mutex>

namespace bifrost::python {
namespace {

/// A plan of the engine's, at which Python's threads take turns.
template <class Plan>
struct Shared {
  explicit Shared(Plan made) : plan(std::move(made)) {}

  template <class... Arguments>
  void operator()(const Arguments&... arguments) {
    without_gil([&] {
      const std::lock_guard lock(mutex);
      plan(arguments...);
    });
  }

  Plan plan;
  std::mutex mutex;
};

std::vector<AxisRef> axes_from(const std::vector<int>& axes) { return {axes.begin(), axes.end()}; }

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

void bind_plans(nb::module_& module) {
  nb::class_<Shared<Operation>>(module, "Fft")
      .def("__init__",
           [](Shared<Operation>* self, const ArrayView& in, const ArrayView& out,
              const std::vector<int>& axes, bool inverse, bool shift) {
             const FftOptions options{
                 .axes = axes_from(axes), .inverse = inverse, .apply_fftshift = shift};
             new (self)
                 Shared<Operation>(without_gil([&] { return prepare_fft(in, out, options); }));
           })
      .def("__call__", &Shared<Operation>::operator()<ArrayView, ArrayView>);
  nb::class_<Shared<Fdmt>>(module, "Fdmt")
      .def("__init__",
           [](Shared<Fdmt>* self, Index nchan, Index max_delay, double first, double step,
              double exponent) {
             new (self) Shared<Fdmt>(
                 without_gil([&] { return Fdmt({nchan, max_delay, first, step, exponent}); }));
           })
      .def("__call__", &Shared<Fdmt>::operator()<ArrayView, ArrayView, bool>);
  nb::class_<Shared<Fir>>(module, "Fir")
      .def("__init__",
           [](Shared<Fir>* self, const ArrayView& coeffs, Index decim) {
             new (self) Shared<Fir>(without_gil([&] { return Fir(coeffs, decim); }));
           })
      .def("__call__", [](Shared<Fir>& self, const ArrayView& coeffs, const ArrayView& in,
                          const ArrayView& out) {
        without_gil([&] {
          const std::lock_guard lock(self.mutex);
          self.plan.set_coeffs(coeffs, true);
          self.plan(in, out);
        });
      });
}

}  // namespace

void bind_operations(nb::module_& module) {
  using View = const ArrayView&;
  module.def("copy", [](View in, View out) { without_gil([&] { copy(in, out); }); });
  module.def("zero", [](View out) {
    if (!out.is_writable()) detail::fail("the array is read-only");
    without_gil([&] { detail::fill_zero(out); });
  });
  module.def("convert", [](View in, View out, double scale) {
    without_gil([&] {
      Plan plan(in);
      plan.header().dtype = out.dtype().with_complex(in.dtype().is_complex());
      plan.add_stage(detail::conversion_stage(plan.header().dtype, {.scale = scale}));
      Operation(std::move(plan))(in, out);
    });
  });
  module.def("quantize", [](View in, View out, double scale) {
    without_gil([&] { quantize(in, out, {.scale = scale}); });
  });
  module.def("unpack", [](View in, View out, bool align_msb, bool low_bits_first) {
    without_gil(
        [&] { unpack(in, out, {.align_msb = align_msb, .low_bits_first = low_bits_first}); });
  });
  module.def("reduce", [](View in, View out, int axis, Index factor, const std::string& op) {
    without_gil([&] { reduce(in, out, {axis, factor, op}); });
  });
  module.def("transpose", [](View in, View out, const std::vector<int>& axes) {
    without_gil([&] { transpose(in, out, {axes_from(axes)}); });
  });
  module.def("matmul", [](View a, View b, View c, double alpha, double beta, bool conjugate_a,
                          bool conjugate_b) {
    without_gil([&] { matmul(a, b, c, {alpha, beta, conjugate_a, conjugate_b}); });
  });
  module.def("gram", [](View a, View c, double alpha, double beta, bool conjugate) {
    without_gil([&] { gram(a, c, {alpha, beta, conjugate}); });
  });
  module.def("romein", [](View values, View positions, View kernels, View grid) {
    without_gil([&] { romein(values, positions, kernels, grid); });
  });
  nb::enum_<Role>(module, "Role")
      .value("ARRAY", Role::array)
      .value("VECTORS", Role::vectors)
      .value("NUMBER", Role::number);
  module.def("map", run_map, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
  bind_plans(module);
}

}  // namespace bifrost::python
