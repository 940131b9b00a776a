"""Arrays to and from other libraries, by DLPack and the CUDA array interface."""

from typing import Any

import numpy as np

from bifrost import _creation, _native
from bifrost._arrays import address_of, raw_view, view_of
from bifrost._host_array import ndarray

_CPU, _CUDA = 1, 2
_SPACES = {_CPU: "system", _CUDA: "cuda", 3: "cuda_host", 13: "cuda_managed"}
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class _Borrowed:
    """Its owner may reuse the memory as soon as it is let go, so our work must be done by then."""

    def __init__(self, owner: object) -> None:
        self.owner = owner

    def __del__(self, synchronize: Any = _native.synchronize) -> None:
        synchronize()


def cuda_interface(array: Any) -> dict[str, Any]:
    # With this thread's work done, there is no stream for the consumer to wait on.
    _native.synchronize()
    return {
        "version": 3,
        "data": (address_of(array) if array.size else 0, not array.flags.writeable),
        "shape": array.shape,
        "strides": None if array.flags.c_contiguous else array.strides,
        "typestr": array.dtype.str,
        "descr": array.dtype.descr,
        "stream": None,
    }


def from_cuda_interface(source: object, interface: dict[str, Any]) -> ndarray:
    if interface.get("mask") is not None:
        raise TypeError("a masked array cannot be used")
    if interface.get("stream") is not None:
        _native.await_stream(interface["stream"])
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.dtype(interface["descr"])
    address, is_read_only = interface["data"]
    strides = interface.get("strides")
    layout = dtype, tuple(interface["shape"]), None if strides is None else tuple(strides)
    return _creation.at_address(_Borrowed(source), address, "cuda", *layout, not is_read_only)


def dlpack_device(array: Any) -> tuple[int, int]:
    return _CUDA, raw_view(array[..., None].view(np.uint8), "u8").gpu


def export_dlpack(
    array: Any,
    *,
    stream: Any = None,
    max_version: Any = None,
    dl_device: Any = None,
    copy: bool | None = None,
) -> Any:
    if array.dtype.names or array.bf.dtype.is_packed:
        raise BufferError(f"DLPack has no type for {array.bf.dtype}: view it as its components")
    device = dlpack_device(array)
    if dl_device is not None and tuple(dl_device) != device:
        if dl_device[0] != _CPU or copy is False:
            raise BufferError(
                f"the array is on device {device}, and cannot be given as {dl_device}"
            )
        return array.copy("system").__dlpack__(
            **({"max_version": max_version} if max_version else {})
        )
    array = array.copy() if copy else array
    _native.synchronize()
    return _native.export_tensor(view_of(array), array, *device).__dlpack__(max_version=max_version)


def from_dlpack(source: Any) -> ndarray:
    """A view of another library's array, on the host or on a GPU."""
    device_type, gpu = source.__dlpack_device__()
    if device_type not in _SPACES:
        raise BufferError(f"DLPack's device type {device_type} is neither the host nor CUDA")
    space = _SPACES[device_type]
    request: dict[str, Any] = {}
    if space in ("cuda", "cuda_managed"):
        # The producer makes our stream wait for its work, on the GPU that holds the array.
        own_gpu = _native.current_gpu()
        _native.set_gpu(gpu)
        request["stream"] = _native.gpu_stream() or None
    try:
        try:
            capsule = source.__dlpack__(max_version=(1, 0), **request)
        except TypeError:
            capsule = source.__dlpack__(**request)
    finally:
        if request:
            _native.set_gpu(own_gpu)
    if space == "cuda_managed":
        _native.synchronize()
    tensor = _native.import_tensor(capsule)
    code, nbit, nlane = tensor.dtype
    if code not in _KINDS or nbit % 8 or nlane != 1:
        raise BufferError(f"there is no type for DLPack's code {code} with {nlane} x {nbit} bits")
    dtype = np.dtype(f"{_KINDS[code]}{nbit // 8}")
    layout = dtype, tuple(tensor.shape), tuple(each * dtype.itemsize for each in tensor.strides)
    return _creation.at_address(_Borrowed(tensor), tensor.address, space, *layout, tensor.writable)
