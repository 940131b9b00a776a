import copy
import gc
import io
import pickle
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import as_complex, host, normal

import bifrost as bf
from bifrost.DataType import DataType, cf16, ci4, ci8
from bifrost.ndarray import copy_array, memset_array

SPACES = ["system", "cuda", "cuda_host", "cuda_managed"]


@pytest.mark.parametrize(
    ("name", "stored", "code"),
    [
        ("i8", np.int8, 8),
        ("u16", np.uint16, 0x110),
        ("f64", np.float64, 0x240),
        ("cf32", np.complex64, 0x100220),
        ("ci4", ci4, 0x100004),
        ("ci8", ci8, 0x100008),
        ("cf16", cf16, 0x100210),
    ],
)
def test_a_type_has_one_meaning_in_each_spelling(name, stored, code):
    dtype = DataType(name)
    assert (dtype.as_numpy_dtype(), dtype.as_BFdtype()) == (stored, code)
    assert {str(DataType(each)) for each in (stored, code, dtype, (dtype.kind, dtype.nbit, 1))} == {
        name
    }


def test_types_derive_from_one_another():
    assert [str(DataType(name).as_floating_point()) for name in ("ci4", "u16", "i32", "f16")] == [
        "cf32",
        "f32",
        "f64",
        "f16",
    ]
    assert (
        DataType("cf32").as_real(),
        DataType("cf32").as_integer(8),
        DataType("u8").as_nbit(2),
    ) == ("f32", "ci8", "u2")
    vector = DataType("f32").as_complex().as_vector(2)
    assert (str(vector), vector.itemsize, vector.as_numpy_dtype().names) == (
        "cf32[2]",
        16,
        ("f0", "f1"),
    )
    assert DataType(bool) == "u8"
    with pytest.raises(ValueError, match="4 bits"):
        DataType("ci2").itemsize  # noqa: B018
    for wrong in ("f8", "i3", "text", object, 0x308):
        with pytest.raises(TypeError, match="no data type"):
            DataType(wrong)


@pytest.mark.parametrize("first", SPACES)
@pytest.mark.parametrize("second", SPACES)
def test_strided_copies_between_any_spaces(first, second):
    values = normal(6, 5, 4, dtype=np.complex64)
    source, target = bf.ndarray(values, space=first), bf.zeros((4, 6, 5), "cf32", second)
    assert isinstance(source, bf.ndarray)
    assert isinstance(source, np.ndarray)
    assert (source[1:].bf.space, target.bf.space, str(target.bf.dtype)) == (first, second, "cf32")
    expected = np.zeros(target.shape, np.complex64)
    expected[::2, 1:4] = values[::-2, :, 1:3].transpose(2, 0, 1)
    part = target[::2, 1:4]
    assert copy_array(part, source[::-2, :, 1:3].transpose(2, 0, 1)) is part
    assert (host(target) == expected).all()
    assert (host(source.copy(second)) == values).all()


def test_a_base_alone_is_viewed_and_anything_more_is_copied():
    values = np.arange(4.0)
    view, copied, narrowed = (
        bf.ndarray(values),
        bf.ndarray(values, space="system"),
        bf.ndarray(values, dtype="i8"),
    )
    values[0] = 9
    assert (view[0], copied[0], narrowed[0], narrowed.dtype) == (9, 0, 0, np.int8)
    assert bf.asarray(view) is view
    assert bf.asarray(view, "system") is view
    assert bf.empty(3).ctypes.data % bf.memory.alignment() == 0
    assert isinstance(view.sum(), float)
    assert view[:1].squeeze().shape == ()


def test_results_of_numpy_are_not_taken_for_pinned():
    pinned = bf.zeros(4, space="cuda_host")
    assert [each.bf.space for each in (pinned[1:], pinned + 1, pinned[[0, 1]], pinned.copy())] == [
        "cuda_host",
        "system",
        "system",
        "cuda_host",
    ]


def test_views_of_device_memory_follow_numpy():
    values = np.arange(360, dtype=np.int16).reshape(3, 4, 5, 6)
    on_device = bf.ndarray(values, space="cuda")
    chooser = random.Random(0)
    keys = [
        0,
        -1,
        None,
        slice(None),
        slice(1, None),
        slice(None, None, -1),
        slice(None, None, 2),
        slice(9, 1),
    ]
    nview = 0
    for _ in range(300):
        key = (
            *chooser.choices(keys, k=chooser.randrange(3)),
            ...,
            *chooser.choices(keys, k=chooser.randrange(2)),
        )
        ours, theirs = on_device[key], values[key]
        order = (
            chooser.sample(range(theirs.ndim), theirs.ndim)
            if chooser.random() < 0.3
            else range(theirs.ndim)
        )
        ours, theirs = ours.transpose(*order), theirs.transpose(*order)
        if theirs.size:
            first = chooser.choice([n for n in range(1, 13) if theirs.size % n == 0])
            ours, theirs = ours.reshape(first, 1, -1), theirs.reshape(first, 1, -1)
            assert (ours.base is on_device.base) == np.shares_memory(theirs, values)
            nview += ours.base is on_device.base
        assert (ours.shape, ours.flags["C_CONTIGUOUS"]) == (theirs.shape, theirs.flags.c_contiguous)
        assert host(ours).tolist() == theirs.tolist()
    assert 50 < nview < 250


def test_assignment_in_any_space(space):
    ours, theirs = bf.zeros((3, 4), space=space), np.zeros((3, 4), np.float32)
    other = np.arange(4)
    for key, value in [
        (1, 2),
        ((2, 3), 7.5),
        (np.s_[:, 1], [4, 5, 6]),
        (0, other),
        (np.s_[1:, ::2], other[:2]),
    ]:
        ours[key] = bf.ndarray(value, space="cuda") if isinstance(value, np.ndarray) else value
        theirs[key] = value
    ours[1:] = ours[:-1]
    theirs[1:] = theirs[:-1]
    assert host(ours).tolist() == theirs.tolist()
    line = bf.zeros(3, "i32", space)
    line[1] = 3
    assert host(line).tolist() == [0, 3, 0]
    with pytest.raises(ValueError, match="broadcast"):
        line[...] = [1, 2]
    with pytest.raises(TypeError, match="cannot copy f32 into i32"):
        copy_array(line, np.zeros(3, np.float32))
    with pytest.raises(TypeError, match="must be an array"):
        copy_array([0, 0, 0], line)


@pytest.mark.parametrize("value", [0, 0x5A])
def test_memset_fills_bytes(space, value):
    array = bf.ndarray(np.ones((3, 4), np.uint16), space=space)
    memset_array(array[:, ::2], value)
    assert host(array).tolist() == [[value * 257, 1] * 2] * 3
    assert host(memset_array(array, value)).tobytes() == bytes([value]) * 24


@pytest.mark.parametrize(
    "use",
    [
        np.asarray,
        np.array,
        np.sort,
        bytes,
        bool,
        float,
        memoryview,
        np.frombuffer,
        io.BytesIO().write,
        lambda a: float(a[0]),
        lambda a: np.array(list(a)),
        lambda a: np.ones(4) * a,
        lambda a: bool(a.any()),
        lambda a: a.tolist(),
        lambda a: a.tobytes(),
        lambda a: a.data,
        lambda a: a.flat,
        lambda a: a.view(np.ndarray),
        lambda a: np.zeros(4).__setitem__(..., a),
        lambda a: np.copyto(a, 0),
        lambda a: np.ndarray.sum(a),
        lambda a: np.save("x", a),
    ],
)
def test_the_host_cannot_use_device_memory(use):
    with pytest.raises(TypeError):
        use(bf.ndarray([1.0, 2, 3, 4], space="cuda"))


def test_device_memory_says_what_to_do_and_can_be_printed():
    array = bf.ndarray([1, 2], space="cuda")
    with pytest.raises(bf.DeviceMemoryError, match=r"copy\('system'\)"):
        np.asarray(array)
    assert (str(array), repr(array)) == ("[1 2]", "ndarray([1, 2], space='cuda')")


def test_conversions(space):
    values = np.complex64([[-128 + 3j, 127 - 8j, 0, -1 + 1j]])
    narrow = bf.ndarray(values, space=space).astype("ci8")
    assert (narrow.bf.space, narrow.dtype) == (space, ci8)
    assert (as_complex(host(narrow)) == values).all()
    assert (host(narrow.astype("ci16").astype(np.complex128)) == values).all()
    assert host(narrow.view("i8")).tolist() == [[-128, 3, 127, -8, 0, 0, -1, 1]]
    assert host(narrow["im"]).tolist() == values.imag.tolist()
    assert host(bf.ndarray(values, space=space).imag).tolist() == values.imag.tolist()
    assert host(bf.ndarray([1.9, -1.9], space=space).astype("i16")).tolist() == [1, -1]
    assert host(bf.ndarray([1 - 8j], dtype="ci4", space=space)).tobytes() == b"\x18"
    assert host(bf.ndarray([(1, 2)], dtype="ci8", space=space)).tobytes() == b"\1\2"
    assert host(bf.ndarray(np.array([1, 2], ">i4"), space=space)).tolist() == [1, 2]
    narrow[0, 1:3] = [1j, 2]
    assert as_complex(host(narrow)).tolist() == [[-128 + 3j, 1j, 2, -1 + 1j]]
    with pytest.raises(TypeError, match=r"np\.int32"):
        narrow.view("i4")


def test_packed_types_shorten_the_last_axis(space):
    array = bf.zeros((3, 8), "ci2", space)
    assert (array.shape, array.dtype, str(array[1:].copy().bf.dtype)) == ((3, 4), np.int8, "ci2")
    assert str(array.view(np.int8).bf.dtype) == "i8"
    assert list(array.as_BFarray().shape[:2]) == [3, 8]
    with pytest.raises(ValueError, match="whole number of bytes"):
        bf.zeros(3, "ci2", space)


def test_flags_travel_with_views_copies_and_pickles(space):
    array = bf.ndarray(np.complex64([1 + 2j]), space=space)
    lazy = array.conj()
    for each in (lazy, lazy[:], lazy.copy(), copy.deepcopy(lazy), pickle.loads(pickle.dumps(lazy))):
        assert (each.bf.conjugated, each.bf.space, host(each).tolist()) == (True, space, [1 + 2j])
    assert not array.bf.conjugated
    swapped = array.byteswap()
    assert (swapped.bf.native, array.bf.native, host(array).tolist()) == (False, True, [1 + 2j])
    assert host(swapped).tobytes() == np.array([1 + 2j], ">c8").tobytes()
    with pytest.raises(ValueError, match="byte order"):
        bf.quantize(swapped, bf.empty(1, "ci8", space))


@pytest.mark.parametrize("space", SPACES)
def test_an_address_can_be_viewed(space):
    array = bf.ndarray(np.arange(8, dtype=np.int32), space=space)
    view = bf.ndarray(
        shape=(2, 2), dtype="i32", buffer=array.ctypes.data, offset=4, strides=(16, 4), space=space
    )
    view[1, 1] = -1
    assert (view.bf.space, host(view).tolist(), host(array)[6]) == (space, [[1, 2], [5, -1]], -1)
    address = bf.memory.raw_malloc(64, space)
    assert bf.memory.raw_get_space(address) == space
    bf.memory.raw_free(address)
    with pytest.raises(ValueError, match="freed"):
        bf.memory.raw_free(address)
    with pytest.raises(bf.Error, match="not in the host's memory"):
        bf.ndarray(shape=4, buffer=16, space=space)


def test_the_driver_knows_where_an_address_lies(gpu):
    arrays = [bf.zeros(4, space=space) for space in SPACES]
    assert [bf.ndarray(shape=4, buffer=array.ctypes.data).bf.space for array in arrays] == SPACES
    with pytest.raises(ValueError, match="is in cuda memory, not system"):
        bf.ndarray(shape=4, buffer=arrays[1].ctypes.data, space="system")


class WithInterface:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


class WithDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class WithOldDlpack:
    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


@pytest.mark.parametrize("foreign", [WithInterface, WithDlpack, WithOldDlpack])
def test_device_arrays_go_out_and_come_in_without_a_copy(foreign):
    values = normal(4, 6, dtype=np.complex64)
    original = bf.ndarray(values, space="cuda")[::-1, 1::2]
    address, alive = original.ctypes.data, weakref.ref(original)
    view = bf.asarray(foreign(original))
    del original
    gc.collect()
    assert (view.bf.space, view.ctypes.data, view.strides) == ("cuda", address, (-48, 16))
    assert (host(view) == values[::-1, 1::2]).all()
    assert alive() is not None
    del view
    assert alive() is None


def test_the_cuda_interface_is_version_3():
    array = bf.zeros((2, 3), "ci8", "cuda")
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "data": (array.ctypes.data, False),
        "shape": (2, 3),
        "strides": None,
        "typestr": "|V2",
        "descr": [("re", "|i1"), ("im", "|i1")],
        "stream": None,
    }
    assert array.__dlpack_device__() == (2, 0)
    assert not hasattr(bf.zeros(2), "__cuda_array_interface__")
    frozen = bf.asarray(WithInterface(array, data=(array.ctypes.data, True)))
    assert frozen.dtype == ci8
    with pytest.raises(ValueError, match="read-only"):
        frozen[...] = array


def test_a_producers_stream_is_waited_for(gpu):
    source, target = bf.ndarray([1, 2], space="cuda"), bf.zeros(2, "i64", "cuda")
    foreign = WithInterface(target, stream=1)
    seen = []

    def consume():
        seen.append(host(bf.asarray(foreign)).tolist())

    with bf.device.ExternalStream(1):
        assert bf.device.get_stream() == 1
        bf.transpose(target, source)
        (thread := threading.Thread(target=consume)).start()
        thread.join()
    assert seen == [[1, 2]]
    assert bf.device.get_stream() != 1


def test_host_arrays_use_dlpack_with_numpy():
    values = normal(3, 4)[:, ::2]
    ours = bf.from_dlpack(values)
    assert (ours.bf.space, ours.ctypes.data, ours.tolist()) == (
        "system",
        values.ctypes.data,
        values.tolist(),
    )
    own = bf.zeros(3, space="cuda_host")
    assert np.from_dlpack(own).ctypes.data == own.ctypes.data
    with pytest.raises((RuntimeError, BufferError)):
        np.from_dlpack(bf.zeros(3, space="cuda"))


def test_arrays_lie_on_the_chosen_gpu(gpu):
    bf.device.set_devices_no_spin_cpu()
    bf.device.set_device("0000:E1:00.0")
    try:
        array = bf.ndarray([1, 2], space="cuda")
    finally:
        bf.device.set_device(0)
    assert array.__dlpack_device__() == (2, 1)
    assert host(bf.from_dlpack(array)).tolist() == [1, 2]
    assert bf.device.get_device() == 0
    with pytest.raises(bf.Error, match="GPU"):
        bf.device.set_device(7)


def test_assignment_converts_by_value_in_every_space(space):
    def assigned(dtype, value):
        target = bf.zeros(2, dtype, space)
        target[...] = value
        return host(target).tobytes()

    narrow = bf.ndarray([1 + 2j, -3 + 1j], dtype="ci4")
    assert assigned("cf32", narrow) == np.complex64([1 + 2j, -3 + 1j]).tobytes()
    assert assigned("ci8", [3.0, 4.0]) == assigned("ci8", [(3, 0), (4, 0)]) == b"\3\0\4\0"
    assert assigned("ci8", bf.ndarray([300, 1j], dtype="ci16")) == b"\x7f\0\0\1"
    assert assigned("ci4", np.uint8([0x12, 0x34])) == b"\x12\x34"
    assert assigned("i4", 1.0) == b"\x11"
    assert (
        assigned("cf32", bf.ndarray(np.complex64([1j, 2])).conj())
        == np.complex64([0 - 1j, complex(2, -0.0)]).tobytes()
    )
    with pytest.raises(TypeError, match="cannot copy i4 into i2"):
        copy_array(bf.zeros(8, "i2", space), bf.zeros(4, "i4", space))


def test_numpys_own_code_gets_true_conjugates():
    values = normal(9, dtype=np.complex64)
    assert np.nanvar(bf.asarray(values)) == np.nanvar(values)


def test_another_thread_sees_what_was_copied(space):
    source, target = bf.ndarray([1, 2], space=space), bf.zeros(2, "i64", space)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(host, copy_array(target, source)).result().tolist() == [1, 2]
        assert pool.submit(host, memset_array(target, 0)).result().tolist() == [0, 0]


def test_device_arrays_take_numpys_orders_and_a_new_type():
    values = np.arange(12, dtype=np.int16).reshape(3, 4)
    array = bf.ndarray(values, space="cuda")
    assert (
        host(array.reshape(2, -1, order="F")).tolist() == values.reshape(2, -1, order="F").tolist()
    )
    assert host(array[:, ::2].ravel("F")).tolist() == values[:, ::2].ravel("F").tolist()
    array.dtype = np.int32
    assert host(array).tolist() == values.view(np.int32).tolist()


def test_an_allocation_is_counted_until_its_last_view_goes(space):
    gc.collect()
    before = bf.memory.outstanding_allocations()
    part = bf.zeros((4, 4), space=space)[1:, 2]
    assert bf.memory.outstanding_allocations() == before + 1
    del part
    assert bf.memory.outstanding_allocations() == before
