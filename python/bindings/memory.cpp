// Memory and arrays, as Python sees them and as the engine does.

#include <nanobind/ndarray.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/host/arithmetic.hpp>
#include <bifrost/python/bindings/memory.hpp>

namespace bifrost::python {
namespace {

using detail::fail;
using Lengths = std::vector<Index>;

constexpr Index host_alignment = 4096;

std::uintptr_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

int lend_region(PyObject* self, Py_buffer* buffer, int flags) {
  const Region& region = *nb::inst_ptr<Region>(self);
  if (region.space == Space::cuda) {
    PyErr_SetString(PyExc_BufferError, "the host cannot read cuda memory");
    buffer->obj = nullptr;
    return -1;
  }
  static std::byte nothing{};
  const Index nbyte = region.size == 0 ? 0 : (region.nrow - 1) * region.stride + region.size;
  return PyBuffer_FillInfo(buffer, self, nbyte == 0 ? &nothing : region.data, nbyte,
                           region.writable ? 0 : 1, flags);
}

Region allocate_region(Index nbyte, const std::string& space_name) {
  if (nbyte < 0 || nbyte > Index{1} << 60) fail("cannot allocate {} bytes", nbyte);
  const Space space = parse_space(space_name);
  const Index alignment = space == Space::cuda ? 1 : host_alignment;
  const auto memory =
      without_gil([&] { return detail::allocate_counted(nbyte + alignment - 1, space); });
  const auto start = static_cast<Index>(address_of(memory.get()));
  return {memory, memory.get() + (detail::round_up(start, alignment) - start), space, true, nbyte};
}

// Python counts strides in bytes, and keeps a packed type as bytes along the last axis.
ArrayView view_from(void* data, DType dtype, Shape shape, Shape strides, Space space,
                    bool writable) {
  const int nbit = dtype.element_nbit();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] * 8 % nbit != 0) {
      fail("a stride of {} bytes is not a whole number of {}: copy the array first", strides[axis],
           dtype.name());
    }
    strides[axis] = strides[axis] * 8 / nbit;
  }
  if (const int last = shape.rank() - 1; nbit < 8) {
    if (last < 0 || (shape[last] > 1 && strides[last] != 8 / nbit))
      fail("the last axis of an array of {} must be contiguous", dtype.name());
    shape[last] *= 8 / nbit;
    strides[last] = 1;
  }
  const ArrayView view(data, dtype, shape, strides, space);
  return writable ? view : view.read_only();
}

ArrayView view_of_buffer(nb::handle array, const std::string& dtype, const std::string& space) {
  Py_buffer buffer{};
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> lent(&buffer, PyBuffer_Release);
  Shape shape;
  Shape strides;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    shape.push_back(buffer.shape[axis]);
    strides.push_back(buffer.strides[axis]);
  }
  return view_from(buffer.buf, dtype, shape, strides, parse_space(space), buffer.readonly == 0);
}

// Each axis goes to that place among `rank`, or if that is negative is left out.
ArrayView placed(const ArrayView& view, const std::vector<int>& places, int rank, bool is_output) {
  if (rank > max_rank) fail("an array has at most {} axes, not {}", max_rank, rank);
  Shape shape = Shape::filled(rank, 1);
  Shape strides = Shape::filled(rank, 0);
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (places.at(axis) < 0) continue;
    shape[places[axis]] = view.shape()[axis];
    strides[places[axis]] = view.strides()[axis];
  }
  return (is_output ? view : view.read_only()).restrided(shape, strides);
}

/// A tensor of another library's.
struct Tensor {
  nb::ndarray<nb::ro> held;
  bool writable;
};

Tensor import_tensor(nb::handle capsule) {
  if (nb::ndarray<> tensor; nb::try_cast(capsule, tensor, false))
    return {nb::ndarray<nb::ro>(tensor), true};
  if (nb::ndarray<nb::ro> tensor; nb::try_cast(capsule, tensor, false)) return {tensor, false};
  fail("__dlpack__ gave no tensor that can be read");
}

template <class... Access>
nb::object export_tensor(const ArrayView& view, nb::handle owner, int device_type, int gpu) {
  using Code = nb::dlpack::dtype_code;
  const DType dtype = view.dtype();
  const Code code = dtype.is_complex()    ? Code::Complex
                    : dtype.is_floating() ? Code::Float
                    : dtype.is_unsigned() ? Code::UInt
                                          : Code::Int;
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  return nb::cast(
      nb::ndarray<nb::array_api, Access...>(
          view.data(), shape.size(), shape.data(), owner, view.strides().begin(),
          {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(dtype.element_nbit()), 1},
          device_type, gpu),
      nb::rv_policy::reference);
}

void bind_regions(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(lend_region)}, {0, nullptr}}};
  nb::class_<Region>(module, "Region", nb::type_slots(slots.data()),
                     "Rows of bytes that stay allocated while this lives.")
      .def_prop_ro("address", [](const Region& self) { return address_of(self.data); })
      .def_prop_ro("space", [](const Region& self) { return std::string(to_string(self.space)); })
      .def_ro("writable", &Region::writable)
      .def_ro("size", &Region::size)
      .def_ro("nrow", &Region::nrow)
      .def_ro("stride", &Region::stride)
      .def_ro("offset", &Region::offset)
      .def_ro("skipped", &Region::skipped)
      .def_ro("id", &Region::id)
      .def_prop_ro("is_span", &Region::is_span)
      .def_prop_ro("gaps", [](const Region& self) {
        std::vector<std::tuple<Lengths, Lengths, double>> gaps;
        for (const Gap& gap : self.gaps)
          gaps.emplace_back(from_shape(gap.box.begin), from_shape(gap.box.extent), gap.missing);
        return gaps;
      });
  module.def("allocate", allocate_region);
  module.def("outstanding_allocations", outstanding_allocations);
  module.attr("ALIGNMENT") = host_alignment;
  module.def("space_of", [](std::uintptr_t address) {
    return std::string(
        to_string(without_gil([&] { return detail::space_of(reinterpret_cast<void*>(address)); })));
  });
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor", "What a DLPack capsule held.")
      .def_prop_ro("address", [](const Tensor& self) { return address_of(self.held.data()); })
      .def_prop_ro("shape",
                   [](const Tensor& self) {
                     return Lengths(self.held.shape_ptr(),
                                    self.held.shape_ptr() + self.held.ndim());
                   })
      .def_prop_ro("strides",
                   [](const Tensor& self) {
                     return Lengths(self.held.stride_ptr(),
                                    self.held.stride_ptr() + self.held.ndim());
                   })
      .def_prop_ro("dtype",
                   [](const Tensor& self) {
                     const nb::dlpack::dtype dtype = self.held.dtype();
                     return std::tuple<int, int, int>(dtype.code, dtype.bits, dtype.lanes);
                   })
      .def_ro("writable", &Tensor::writable);
  module.def("import_tensor", import_tensor);
  module.def(
      "export_tensor", [](const ArrayView& view, nb::handle owner, int device_type, int gpu) {
        return nb::borrow<nb::any>(view.is_writable()
                                       ? export_tensor<>(view, owner, device_type, gpu)
                                       : export_tensor<nb::ro>(view, owner, device_type, gpu));
      });
}

}  // namespace

void bind_memory(nb::module_& module) {
  bind_regions(module);
  nb::class_<ArrayView>(module, "View", "An array as the engine takes it. It owns nothing.")
      .def_static("of_buffer", view_of_buffer, nb::keep_alive<0, 1>())
      .def_static(
          "of_address",
          [](nb::handle /*owner*/, std::uintptr_t address, const std::string& dtype,
             const Lengths& shape, const Lengths& strides, bool writable) {
            return view_from(reinterpret_cast<void*>(address), dtype, to_shape(shape),
                             to_shape(strides), Space::cuda, writable);
          },
          nb::keep_alive<0, 1>())
      .def("placed", placed, nb::keep_alive<0, 1>())
      .def_prop_ro("shape", [](const ArrayView& self) { return from_shape(self.shape()); })
      .def_prop_ro("dtype", [](const ArrayView& self) { return self.dtype().name(); })
      .def_prop_ro("gpu", [](const ArrayView& self) {
        return without_gil([&] { return detail::gpu_for(self); });
      });
  bind_tensors(module);
}

}  // namespace bifrost::python
