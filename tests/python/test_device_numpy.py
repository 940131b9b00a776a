"""NumPy's functions on arrays in cuda, and the means of writing code once."""

import gc

import numpy as np
import pytest
from support import assert_same, extreme, normal, on_device

import bifrost as bf

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

SUMS = ["sum", "mean", "var", "std", "nansum", "nanmean", "nanvar", "nanstd"]
PICKS = ["min", "max", "argmin", "argmax", "nanmin", "nanmax", "any", "all", "count_nonzero"]


def reduce_all(a, names, axis, keepdims):
    return [getattr(np, name)(a, axis, keepdims=keepdims) for name in names]


@pytest.mark.parametrize(
    "dtype",
    [
        "f4",
        "c16",
        "i1",
        *(pytest.param(each, marks=pytest.mark.long) for each in ("f8", "c8", "u8", "?")),
    ],
)
@pytest.mark.parametrize("axis", [1, None, pytest.param(0, marks=pytest.mark.long)])
def test_reductions_of_random_arrays(dtype, axis):
    rng, fused = np.random.default_rng(4), bf.fuse(reduce_all)
    for case in range(12):
        shape = rng.integers(2, 40, 2)
        tame = (
            normal(*shape, dtype=dtype, seed=case)
            if dtype[0] in "fc"
            else extreme(rng, shape, dtype)
        )
        wild = extreme(rng, shape, dtype)
        if dtype[0] in "fc":
            tame[rng.random(shape) < case / 12] = np.nan
        for names, values in ((SUMS, tame), (PICKS, wild if case % 2 else tame)):
            results = fused(on_device(values), tuple(names), axis, case % 3 == 0)
            for name, result in zip(names, results, strict=True):
                expected = getattr(np, name)(values, axis, keepdims=case % 3 == 0)
                if name in ("min", "max", "nanmin", "nanmax") and dtype[0] == "c":
                    # Which of several NaNs comes out is open.
                    result = np.where(np.isnan(bf.to_host(result)), np.nan, bf.to_host(result))
                    expected = np.where(np.isnan(expected), np.nan, expected)
                atol = (
                    300 * np.finfo(np.result_type(values, 1.0)).eps
                    if names is SUMS and dtype[0] in "fc"
                    else 0
                )
                assert_same(result, expected, 64, atol, name)


@pytest.mark.parametrize(
    "use",
    [
        lambda a: a.sum((0, 2), keepdims=True),
        lambda a: a.T[::-1].argmax(),
        lambda a: a.prod(-1),
        lambda a: a.var(1, ddof=1),
        lambda a: a.var(1, ddof=9),
        lambda a: np.nanvar(a, 1, ddof=4),
        lambda a: a[:, :0].sum(1),
        lambda a: a[:, :0].mean(1),
        lambda a: a[:0].sum(1),
        lambda a: a[:, :1].sum(1),
        lambda a: a.sum(()),
        lambda a: np.add.reduce(a),
        lambda a: np.sum(a, 1, out=a[:, 0]),
        lambda a: np.ptp(a, 2),
        lambda a: np.linalg.norm(a * 1j, axis=0),
        lambda a: np.where(a > 0, a, 0).clip(max=0.5).round(2),
        lambda a: np.angle(a + 1j, deg=True),
        lambda a: np.isclose(a, a.round(1), atol=0.02),
        lambda a: np.full_like(a, 2, int),
        lambda a: np.nan_to_num(np.log(a) / (a < 0.5), nan=3),
        lambda a: np.moveaxis(np.expand_dims(a, 1), 0, -1),
        lambda a: np.concatenate([a, np.flip(a, 1)[:, 1:]], 1),
        lambda a: np.stack([a[0], a[1]], -1),
        lambda a: np.roll(a, (1, -7), (0, 2)),
        lambda a: np.fft.ifftshift(np.fft.fftshift(a, 2)),
        lambda a: np.diff(a, 2),
        lambda a: a @ a[0].T,
        lambda a: a[0, 0] @ (a[0].T * 1j),
        lambda a: a[0, 0].dot(a[1, 1]),
        lambda a: (a * 99).astype(np.int8) @ (a[0].T * 99).astype(np.int8),
        lambda a: np.vdot(a * 1j, a),
        lambda a: np.outer(a[0], a[1, 0]),
    ],
)
def test_functions_agree_and_stay_on_the_device(use):
    values = np.random.default_rng(0).uniform(-1, 1, (3, 4, 5))
    result = use(on_device(values))
    assert result.bf.space == "cuda"
    assert_same(result, use(values), 16, 1e-15)


@pytest.mark.long
def test_reductions_of_large_arrays_in_any_layout():
    rng = np.random.default_rng(9)
    fused = bf.fuse(lambda a, axes: (a.sum(axes), a - a.max(axes, keepdims=True), a.var(axes)))
    for _ in range(60):
        shape = rng.choice([2, 3, 5, 16, 17, 70, 300, 5000, 70_000], rng.integers(1, 5))
        while shape.prod() > 400_000:
            shape[rng.integers(len(shape))] = rng.integers(1, 5)
        values = rng.integers(-99, 99, shape).astype(rng.choice(["f4", "f8", "i2"]))
        key = tuple(slice(None, None, rng.choice([1, 1, 1, -1, 2])) for _ in shape)
        order = rng.permutation(len(shape))
        axes = tuple(np.flatnonzero(rng.random(len(shape)) < 0.5).tolist())
        array, values = (each[key].transpose(order) for each in (on_device(values), values))
        expected = fused.__wrapped__(values.astype(float), axes)
        for actual, each in zip(fused(array, axes), expected, strict=True):
            assert_same(actual, np.asarray(each).astype(actual.dtype), 1e4)
        axis = axes[0] if axes else None
        assert_same(array.argmax(axis), values.argmax(axis))


def test_a_variance_does_not_cancel_and_a_long_sum_does_not_drift():
    values = (1e4 + normal(300_000)).astype(np.float32)
    array, wide = on_device(values), values.astype(np.float64)
    assert_same(array.var(), np.float32(wide.var()), 1)
    assert_same(array.sum(), np.float32(wide.sum()), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transforms_of_random_shapes(dtype):
    rng = np.random.default_rng(5)
    for case in range(60):
        name = ["fft", "ifft", "rfft", "irfft"][case % 4]
        shape = rng.integers(1, 8, rng.integers(1, 6))
        kind = dtype if name == "rfft" or case % 7 == 0 else np.result_type(dtype, 1j)
        values = normal(
            *shape, dtype=np.result_type(dtype, np.complex64) if kind != dtype else dtype
        )
        axes = rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)].tolist()
        is_resized = case % 3 == 0 or (name == "irfft" and shape[axes[-1]] == 1)
        lengths = rng.integers(1, 10, len(axes)).tolist() if is_resized else None
        norm = rng.choice([None, "ortho", "forward"])
        function, args = getattr(np.fft, name + "n"), (lengths, axes, norm)
        if case % 5 == 0:
            function, args = getattr(np.fft, name), (lengths and lengths[-1], axes[-1], norm)
        array = on_device(values)
        expected = function(values.astype(np.result_type(values, np.float64)), *args)
        expected = expected.astype(
            dtype if name == "irfft" else np.result_type(dtype, np.complex64)
        )
        assert_same(
            function(array, *args), expected, 0, 8 * np.finfo(dtype).eps * abs(expected).max()
        )
        assert_same(array, values, 0)


def test_transforms_take_integers_at_face_value():
    values = np.arange(12, dtype=np.int8).reshape(3, 4)
    assert_same(np.fft.fft2(on_device(values)), np.fft.fft2(values), 4, 1e-13)


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda a: a.sum(2), np.exceptions.AxisError, "axis 2"),
        (lambda a: a.sum((0, -2)), ValueError, "twice"),
        (lambda a: a[:0].max(0), ValueError, "no elements has no max"),
        (lambda a: a.sum(initial=1), TypeError, "sum.*initial"),
        (lambda a: np.fft.rfft(a * 1j), TypeError, "rfft cannot take cf64"),
        (lambda a: np.fft.fft(a, 0), ValueError, "0 points"),
        (lambda a: np.fft.fft(a, norm="unit"), ValueError, "norm is 'unit'"),
        (lambda a: a @ a, ValueError, "do not fit"),
        (lambda a: a @ np.ones(3), bf.DeviceMemoryError, "matmul has arrays both"),
        (lambda a: np.concatenate([a, np.ones((2, 3))]), bf.DeviceMemoryError, "both"),
        (lambda a: bf.get_array_module(a).sort, AttributeError, "numpy.sort has no kernel"),
        (lambda a: bf.get_array_module(a).fft.hfft, AttributeError, "numpy.fft.hfft has no kernel"),
        (lambda a: bf.get_array_module("gpu"), ValueError, "no memory space 'gpu'"),
    ],
)
def test_mistakes_are_named(use, error, words):
    with pytest.raises(error, match=words):
        use(on_device(np.ones((2, 3))))


def test_the_namespace_makes_arrays_where_its_argument_is(space):
    def made(xp):
        values = xp.asarray([[1, 2]], xp.float32)
        made = [xp.zeros(2), xp.ones((1, 2), xp.int8), xp.full(2, 1j), xp.eye(2), xp.array(values)]
        return [*made, values, xp.arange(3), xp.linspace(0, xp.pi, 3), xp.fft.fftfreq(4, 0.5)]

    xp = bf.get_array_module(2.0, bf.ones(2, "f32", space))
    assert xp is bf.get_array_module(space) is (np if space == "system" else bf.device_numpy)
    for result, expected in zip(made(xp), made(np), strict=True):
        assert bf.asarray(result).bf.space == space
        assert_same(result, expected, 0)


def test_a_twin_brings_results_to_the_host(space):
    class Field:
        values = bf.ndarray(np.array([3j, 4]), space=space)

        @bf.with_host_twin
        def summary(self, scale=1):
            """Two things."""
            return {"values": self.values.conj(), "peak": (abs(self.values).max() * scale, "V")}

    assert Field().summary()["values"].bf.space == space
    result = Field().summary.on_host(scale=2)
    assert type(result["values"]) is np.ndarray
    assert (result["values"].tolist(), result["peak"]) == ([-3j, 4], (8.0, "V"))
    assert Field().summary.__doc__ == "Two things."


def test_results_are_let_go_of():
    array = on_device(normal(4, 4))
    gc.collect()
    before = bf.memory.outstanding_allocations()
    result = (array + array).sum(0)
    assert bf.memory.outstanding_allocations() == before + 1
    del result, array
    assert bf.memory.outstanding_allocations() == before - 1
