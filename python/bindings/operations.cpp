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
  bind_plans(module);
}

}  // namespace bifrost::python
