#include <dlpack/dlpack.h>

#include <bifrost/core/array/allocation.hpp>
#include <bifrost/core/array/axis_order.hpp>
#include <bifrost/core/array/placement.hpp>
#include <bifrost/core/c/dlpack.hpp>
#include <bifrost/core/cuda/gpu.hpp>
#include <bifrost/core/cuda/runtime.hpp>
#include <bifrost/core/host/fail.hpp>

namespace bifrost::detail {
namespace {

/// In the order of `Space`.
constexpr std::array device_types{kDLCPU, kDLCUDA, kDLCUDAHost, kDLCUDAManaged};

struct Exported {
  Array array;
  Shape shape = array.shape();
  Shape strides = array.strides();
  DLManagedTensor tensor{};
};

DLDataType exported_type(DType dtype) {
  if (dtype.component_nbit() < 8 || (dtype.is_complex() && !dtype.is_floating()))
    fail("DLPack has no type for {}: convert it first", dtype.name());
  const DLDataTypeCode code = dtype.is_complex()    ? kDLComplex
                              : dtype.is_floating() ? kDLFloat
                              : dtype.is_unsigned() ? kDLUInt
                                                    : kDLInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(dtype.element_nbit()), 1};
}

DType imported_type(DLDataType type) {
  const bool is_complex = type.code == kDLComplex;
  if (type.lanes != 1 || type.bits % 8 != 0 || (type.code > kDLFloat && !is_complex))
    fail("there is no type for DLPack's code {} with {} x {} bits", type.code, type.lanes,
         type.bits);
  const DType::Kind kind = type.code == kDLInt    ? DType::Kind::signed_integer
                           : type.code == kDLUInt ? DType::Kind::unsigned_integer
                                                  : DType::Kind::floating;
  return {kind, type.bits / (is_complex ? 2 : 1), is_complex};
}

}  // namespace

DLManagedTensor* to_dlpack(const Array& array) {
  const DLDataType type = exported_type(array.dtype());
  // Without a GPU, every space is the host's memory, and the consumer must be told so.
  const Space space = needs_driver(array.space()) ? array.space() : Space::system;
  const DLDevice device{device_types[static_cast<int>(space)],
                        space == Space::cuda ? gpu_for(array) : 0};
  synchronize();
  auto* held = new Exported{array};
  held->tensor = {
      {array.data(), device, array.rank(), type, held->shape.begin(), held->strides.begin(), 0},
      held,
      [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  return &held->tensor;
}

Array from_dlpack(DLManagedTensor& tensor) {
  const DLTensor& given = tensor.dl_tensor;
  const DType dtype = imported_type(given.dtype);
  const auto* device = std::ranges::find(device_types, given.device.device_type);
  if (device == device_types.end())
    fail("DLPack's device type {} is neither the host nor CUDA",
         static_cast<int>(given.device.device_type));
  const auto space = static_cast<Space>(device - device_types.begin());
  if (reaches_gpu(space) && gpu_count() == 0) fail("the tensor is on a GPU, but none is in use");
  if (given.ndim < 0 || given.ndim > max_rank)
    fail("the tensor has {} axes, but an array can have {}", given.ndim, max_rank);
  Shape shape = Shape::filled(given.ndim, 0);
  std::copy_n(given.shape, given.ndim, shape.begin());
  if (nbyte_of(dtype, shape) > 0 && given.data == nullptr) fail("the tensor has no data");
  Shape strides = dense_strides(shape);
  if (given.strides != nullptr) std::copy_n(given.strides, given.ndim, strides.begin());
  std::byte* first = static_cast<std::byte*>(given.data) + given.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(first) % (dtype.component_nbit() / 8) != 0)
    fail("the tensor is not aligned to its elements");

  const auto give_back = [](DLManagedTensor* owned) {
    // Its owner may reuse the memory at once.
    cuda::ignoring_errors([] { synchronize(); });
    if (owned->deleter != nullptr) owned->deleter(owned);
  };
  return {ArrayView(first, dtype, shape, strides, space),
          std::shared_ptr<DLManagedTensor>(&tensor, give_back)};
}

}  // namespace bifrost::detail
