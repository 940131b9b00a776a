"""NumPy's ufuncs on arrays in cuda, against NumPy's own on the host."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same, extreme, normal, on_device

import bifrost as bf

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

UFUNCS = sorted(
    {each for each in vars(np).values() if isinstance(each, np.ufunc) and each.signature is None}
    - {np.isnat},
    key=lambda each: each.__name__,
)
IS_NUMPY_2 = np.lib.NumpyVersion(np.__version__) >= "2.0.0"


def works_in(ufunc, dtype):
    """Whether NumPy works in that very type. Other types are those of other cases."""
    try:
        return ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,) * ufunc.nout)[0] == dtype
    except TypeError:
        return False


def results_of(ufuncs, a, b):
    """On the device they are fused, which saves compiling each."""

    def apply_all(a, b):
        results = {each.__name__: each(*(a, b)[: each.nin]) for each in ufuncs}
        return {
            f"{name} {i}": part
            for name, each in results.items()
            for i, part in enumerate(each if isinstance(each, tuple) else [each])
        }

    return bf.to_host(bf.fuse(apply_all)(on_device(a), on_device(b))), apply_all


SLOW = [pytest.param(each, marks=pytest.mark.long) for each in ("u1", "i2", "u2", "i4", "u4")]


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u8", "f4", "f8", *SLOW])
def test_every_ufunc_on_real_numbers(dtype):
    rng, dtype = np.random.default_rng(1), np.dtype(dtype)
    a, b = extreme(rng, (2, 6000), dtype)
    ufuncs = [each for each in UFUNCS if works_in(each, dtype)]
    if dtype.kind in "iu":
        # Of these, NumPy refuses some arguments and leaves others to the processor.
        ufuncs = [each for each in ufuncs if each not in (np.power, np.reciprocal)]
    assert len(ufuncs) >= 20
    actual, apply_all = results_of(ufuncs, a, b)
    for name, expected in apply_all(a, b).items():
        # A sum of logarithms may cancel.
        atol = 4 * np.finfo(dtype).eps if name.startswith("logaddexp") else 0
        assert_same(actual[name], expected, ulps=8, atol=atol, message=name)
        if name.split()[0] in ("remainder", "fmod", "floor_divide", "modf", "negative", "rint"):
            zeros = expected == 0
            assert (np.signbit(actual[name][zeros]) == np.signbit(expected[zeros])).all(), name


@pytest.mark.parametrize(
    "dtype", [np.complex128, pytest.param(np.complex64, marks=pytest.mark.long)]
)
def test_every_ufunc_on_complex_numbers(dtype):
    """The reference has extended precision, and the error is measured against the magnitude."""
    rng, limits = np.random.default_rng(2), np.finfo(dtype)
    a, b = extreme(rng, (2, 8000), dtype, special=False)
    ufuncs = [each for each in UFUNCS if works_in(each, np.dtype(dtype))]
    actual, apply_all = results_of(ufuncs, a, b)
    reference = apply_all(a.astype(np.clongdouble), b.astype(np.clongdouble))
    wide = a.astype(np.clongdouble)
    # NumPy's own loses what is small beside 1.
    reference["log1p 0"] = np.where(
        abs(wide) < 0.1, 2 * np.arctanh(wide / (2 + wide)), np.log(1 + wide)
    )
    reference["sign 0"] = np.where(wide == 0, 0, wide / abs(wide))
    for name, expected in reference.items():
        if expected.dtype == bool:
            assert_same(actual[name], expected, message=name)
            continue
        usable = abs(expected) < limits.max / 4
        allowed = 16 * limits.eps * abs(expected) + 4 * limits.smallest_subnormal
        if name.split()[0] in ("divide", "reciprocal", "sign"):
            # As in NumPy, the denominator may overflow.
            usable &= np.maximum(abs(a), abs(b)) < limits.max / 4
            allowed += limits.tiny
        if "power" in name or "exp2" in name:
            growth = abs(wide) if "exp2" in name else abs(b * np.log(wide)) + abs(b)
            usable &= growth < 1e3
            allowed *= 1 + growth
        wrong = usable & ~(abs(actual[name] - expected) <= allowed)
        assert usable.sum() > 1000, name
        assert not wrong.any(), (
            name,
            a[wrong][0],
            b[wrong][0],
            actual[name][wrong][0],
            expected[wrong][0],
        )


def test_complex_infinities_and_nans():
    a, b = extreme(np.random.default_rng(3), (2, 3000), np.complex64)
    # Within one unit of overflow, it is open which way a result rounds.
    a[(abs(a.real) == np.finfo(np.float32).max) | (abs(a.imag) == np.finfo(np.float32).max)] = 1
    tests = [np.isnan, np.isinf, np.isfinite, np.equal, np.not_equal, np.absolute, np.add, np.sqrt]
    actual, apply_all = results_of(tests, a, b)
    for name, expected in apply_all(a, b).items():
        assert_same(actual[name], expected, message=name)
    values = np.array([-np.inf, np.inf, 1000, -1000 + 1j, 0])
    assert_same(np.exp(on_device(values)), np.exp(values))


def test_integer_powers_wrap_and_have_no_negative_exponents():
    bases, exponents = np.mgrid[-128:128, 0:9].astype(np.int8)
    assert_same(on_device(bases) ** on_device(exponents), bases**exponents)
    assert_same(np.reciprocal(on_device([1, -1, 2, -7])), np.reciprocal([1, -1, 2, -7]))
    with pytest.raises(ValueError, match="negative integer power"):
        on_device(bases) ** -1


@pytest.mark.parametrize(
    ("expression", "dtype"),
    [
        (lambda a: a.astype(np.float32) * 2.5, np.float32),
        (lambda a: a.astype(np.float32) * np.float64(2), np.float64),
        (lambda a: a.astype(np.float32) * 1j, np.complex64),
        (lambda a: a + 1, np.uint8),
        (lambda a: a / 2, np.float64),
        (lambda a: a - a.astype(np.int8), np.int16),
        (lambda a: (a > -1) & (a < 2**63) & (a != 300), bool),
    ],
)
def test_types_follow_numpy_2(expression, dtype):
    values = np.uint8([0, 7, 255])
    expected = expression(values)
    assert not IS_NUMPY_2 or expected.dtype == dtype
    assert_same(expression(on_device(values)), expected.astype(dtype))


def test_broadcasting_and_strides():
    a, b = normal(4, 1, 6), normal(10, 6, seed=1)
    result = on_device(a)[..., ::-1] - on_device(b)[::2]
    assert result.bf.space == "cuda"
    assert_same(result, a[..., ::-1] - b[::2])
    assert_same(on_device(b)[:0] - on_device(b)[0], b[:0])
    assert_same(on_device(b)[1, 2] - np.array(np.float32(1)), b[1, 2] - np.float32(1))
    assert_same(
        np.subtract.outer(on_device(b)[0], on_device(b)[:, 0]), np.subtract.outer(b[0], b[:, 0])
    )


def test_outputs_may_overlap_inputs():
    def change(a):
        a += a
        a += a.T
        a[1:] += a[:-1]
        assert np.add(a[0], 1, out=a, where=a > 3) is a
        a[a < -2] = 9
        a[:, a[0] > 5] = 1
        a[..., a[1] > 5] = 2
        a[0, 0], a[0, 1] = a[0, 1], a[0, 0]
        return a

    values = normal(70, 70)
    assert_same(change(on_device(values)), change(values.copy()))


def test_in_place_arithmetic_allocates_nothing():
    array = on_device(normal(100))
    allocate, sizes = bf._native.allocate, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bf._native, "allocate", lambda *args: sizes.append(args) or allocate(*args))
        array *= 3
        assert not sizes
        array * 3
        assert len(sizes) == 1


def test_results_can_go_straight_to_another_thread():
    array = on_device([1.0, 2])
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(np.add, array, 1).result(), np.array([2.0, 3]))
        assert_same(pool.submit(bf.to_host, np.fft.fft(array)).result(), [3 + 0j, -1])


def test_parts_can_be_set_and_numbers_formatted():
    array = on_device([1 + 2j])
    array.imag *= 2
    array.real = 3
    assert f"{abs(array).max():.1f}" == "5.0"


def test_a_lazy_conjugate_is_heeded(space):
    values = normal(5, dtype=np.complex64)
    array = bf.ndarray(values, space=space)
    assert_same(np.fft.ifftshift(array.conj()[1:]), np.fft.ifftshift(values.conj()[1:]))
    assert_same(array.conj().conj().sum(), values.sum())
    assert_same(array.conj() * 2, values.conj() * 2)
    assert_same(array.conj().imag, -values.imag)
    view = array.conj()
    view += 1j
    assert_same(array, values - 1j)


def test_casts_stay_on_the_device(monkeypatch):
    values = np.array([-2.7, 0, 0.4, 100.9])
    array, copy = on_device(values), bf._native.copy
    with monkeypatch.context() as patch:
        patch.setattr(bf._native, "copy", lambda *_: pytest.fail("a copy"))
        casts = {each: array.astype(each) for each in (np.int16, bool, np.complex64)}
        casts[np.float32] = casts[np.complex64].astype(np.float32)
    assert bf._native.copy is copy
    for dtype, result in casts.items():
        assert_same(result, values.astype(dtype))
    assert array.byteswap().copy("system").tobytes() == values.byteswap().tobytes()


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (
            lambda a: a + np.ones(3),
            bf.DeviceMemoryError,
            "add has arrays both in cuda and on the host",
        ),
        (lambda a: np.ones(3) * a, bf.DeviceMemoryError, "multiply has arrays both"),
        (lambda a: a + [1, 2, 3], bf.DeviceMemoryError, "both"),  # noqa: RUF005
        (lambda a: np.add(a, 1, out=np.ones(3)), bf.DeviceMemoryError, "both"),
        (np.sort, bf.DeviceMemoryError, "numpy.sort has no kernel"),
        (np.linalg.inv, bf.DeviceMemoryError, "numpy.linalg.inv has no kernel"),
        (np.frompyfunc(abs, 1, 1), bf.DeviceMemoryError, "ufunc abs"),
        (np.add.accumulate, TypeError, "add.accumulate has no kernel"),
        (lambda a: a.astype(np.float16) + 1, TypeError, "add cannot work in float16"),
        (lambda a: (a * 1j).astype("ci8") + 1, TypeError, "add cannot work in ci8"),
        (lambda a: a.astype("U3"), TypeError, "from float64 to <U3"),
        (lambda a: a & a, TypeError, "bitwise_and cannot take float64 and float64"),
        (lambda a: a + "1", TypeError, "'1' is neither"),
        (lambda a: a.astype(np.uint8) + 300, OverflowError, "300 is out of bounds for uint8"),
        (lambda a: np.add(a, 1j, out=a), TypeError, "cannot cast complex128 to float64"),
        (lambda a: a + a[:2], ValueError, "broadcast"),
        (lambda a: np.add(a, 1, out=a[:1]), ValueError, "the output has the shape"),
        (lambda a: np.add(a, 1, out=np.broadcast_to(a, 3)), ValueError, "read-only"),
    ],
)
def test_what_has_no_kernel_is_named(use, error, words):
    with pytest.raises(error, match=words):
        use(on_device([1.0, 2, 3]))
