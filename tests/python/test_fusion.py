import math

import numpy as np
import pytest
from support import assert_same, normal, on_device

import bifrost as bf

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def long_chain(x):
    for i in range(600):
        x = x * 0.999 + i
    return x


@pytest.mark.parametrize(
    ("function", "nkernel"),
    [
        (softmax, 1),
        (lambda x: np.sin(x) * x[:, :, None].T.squeeze(0).T + 1, 1),
        (lambda x: (x - x.mean(0)) / x.std(0), 1),
        (lambda x: x / x.sum(1)[:, None], 1),
        (lambda x: x / abs(x).max(), 1),
        (lambda x: (x.min(1), x.argmax(1), x.var(1), 2 * x), 1),
        (lambda x: {"share": softmax(x), "terms": np.exp(x), "same": x * 1}, 1),
        (lambda x: x.sum(0).max(), 2),
        (lambda x: x - x.mean(0) - x.mean(1, keepdims=True), 2),
        (lambda x: (x.sum(0), x.sum(1)), 2),
        (lambda x: x[1:] - x[:-1], 1),
        (lambda x: x.reshape(len(x), 2, -1).sum(1) / x.shape[1], 1),
        (lambda x: abs(np.fft.fft(x * x)) ** 2, 2),
        (lambda x: (2 * x) @ x.T + 1, 2),
        (lambda x: bf.special.log_softmax(x, 1).sum(1) + bf.stats.zscore(x, 1).max(1), 1),
        pytest.param(long_chain, 19, marks=pytest.mark.long),
    ],
)
def test_results_and_the_number_of_kernels(function, nkernel):
    fused = bf.fuse(function)
    for shape in ((5, 6), (6, 6)):
        values = normal(*shape, dtype=np.float64)
        actual, expected = fused(on_device(values)), function(values)
        if not isinstance(expected, dict):
            pair = (each if isinstance(each, tuple) else [each] for each in (actual, expected))
            actual, expected = (dict(enumerate(each)) for each in pair)
        assert actual.keys() == expected.keys()
        for key, each in expected.items():
            assert actual[key].bf.space == "cuda"
            assert_same(actual[key], each, 64, 1e-13)
        assert fused.count_kernels(on_device(values)) == nkernel


def random_function(rng):
    """Of two arrays of one shape, whose axes are all of one length so that anything broadcasts."""
    steps = [rng.integers(1 << 30, size=5) for _ in range(rng.integers(3, 10))]

    def function(*values):
        values = list(values)
        for kind, first, second, choice, keeps in steps:
            a, b = values[-1 - first % 2], values[second % len(values)]
            axes = tuple(axis for axis in range(a.ndim) if choice >> axis & 1)
            values.append(
                [
                    lambda: a + b,  # noqa: B023
                    lambda: np.tanh(a) * b,  # noqa: B023
                    lambda: b - a.max(axes, keepdims=bool(keeps % 3)),  # noqa: B023
                    lambda: a.sum(axes, keepdims=bool(keeps % 2)),  # noqa: B023
                    lambda: np.cos(a) / (2 + np.cos(a).mean(axes, keepdims=True)),  # noqa: B023
                    lambda: a.T,  # noqa: B023
                ][kind % 6]()
            )
        return values[-3:]

    return function


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 150), marks=pytest.mark.long)])
def test_random_expressions(seeds):
    for seed in seeds:
        function = random_function(np.random.default_rng(seed))
        length = 17 if seed % 4 == 0 else 3
        a, b = normal(2, length, length, length, dtype=np.float64, seed=seed)
        results = bf.fuse(function)(on_device(a), on_device(b))
        for actual, expected in zip(results, function(a, b), strict=True):
            assert_same(actual, expected, 1e5, 1e-9, f"seed {seed}")


def test_it_is_traced_once_for_new_values_lengths_and_strides():
    calls = []

    @bf.fuse
    def scaled(x, gain, count=2):
        calls.append(1)
        return (x - x.mean(1, keepdims=True)) * (-gain / (count + 1))

    scaled(normal(3, 4), 1.0, count=1)
    ncompiled = len(bf._native.kernel_cache()["kernels"])
    values = normal(7, 5).T
    result = scaled(values, 6.0, count=2)
    assert type(result) is np.ndarray
    assert_same(result, (values - values.mean(1, keepdims=True)) * -2, 4, 1e-6)
    assert (len(calls), len(bf._native.kernel_cache()["kernels"])) == (1, ncompiled)


def test_a_number_that_python_looks_at_is_traced_for_each_value():
    def function(x, axis, limit):
        total = x.sum(axis) * x.shape[0]
        return -total if limit > 0 else total

    fused = bf.fuse(function)
    for shape, axis, limit in [((2, 3), 0, 1), ((2, 3), 1, 1), ((2, 3), 1, -1), ((4, 3), 1, -1)]:
        values = normal(*shape)
        assert_same(fused(values, axis, limit), function(values, axis, limit), 4, 1e-6)


def test_arguments_can_be_changed_in_place(space):
    def step(psi, gain, last):
        last[...] = psi
        psi *= gain
        psi /= abs(psi).max()
        return psi

    given = [normal(9), 2.0, np.zeros(9)]
    psi, last = (bf.ndarray(each, space=space) for each in given[::2])
    assert bf.fuse(step)(psi, 2.0, last) is psi
    assert_same(psi, step(*given))
    assert_same(last, given[2], 0)


def test_arguments_that_overlap_are_refused_only_where_that_would_show(space):
    def add_then_use(a, b):
        a += b
        return a * b

    array = bf.ndarray(np.arange(4.0), space=space)
    with pytest.raises(ValueError, match="add_then_use changes an array that overlaps"):
        bf.fuse(add_then_use)(array[1:], array[:-1])
    assert_same(bf.fuse(add_then_use)(array[::2], array[1::2]), np.array([1.0, 15]))


def test_single_values_are_numbers_as_in_numpy():
    def function(x):
        first, total = x[0], x.sum()
        before = total
        total += first
        x.astype(float, copy=False)[...] *= 2
        return x / first + (total - before)

    for each in (function, bf.fuse(function)):
        assert_same(each(on_device([2.0, 4])), np.array([4.0, 6]))


def test_the_sign_of_a_zero_is_not_forgotten():
    signed = bf.fuse(lambda x, s: x * math.copysign(1, s))
    assert [signed(np.ones(1), s)[0] for s in (0.0, -0.0)] == [1, -1]


def test_a_long_loop_of_transforms():
    def function(x):
        for _ in range(400):
            x = np.fft.fft(x) / 2
        return x

    values = normal(4, dtype=np.complex128)
    assert_same(bf.fuse(function)(on_device(values)), values, 0, 1e-13)


def test_managed_arrays_go_with_those_in_cuda():
    def function(managed, other):
        managed -= managed.mean() * other
        return np.fft.fft(managed) * other

    a, b = normal(2, 8, dtype=np.float64)
    managed = bf.ndarray(a, space="cuda_managed")
    assert_same(bf.fuse(function)(managed, on_device(b)), function(a, b), 0, 1e-14)
    assert_same(managed, a, 0, 1e-15)


def test_more_operands_than_one_kernel_takes():
    def function(arrays, gains):
        return sum(gain * each for gain, each in zip(gains, arrays * 2, strict=True)).sum(0)

    arrays, gains = tuple(normal(20, 3, 4, dtype=np.float64)), tuple(np.linspace(1, 2, 40))
    result = bf.fuse(function)(tuple(map(on_device, arrays)), gains)
    assert_same(result, function(arrays, gains), 64, 1e-13)


def test_a_product_is_rounded_before_it_is_used():
    values = np.float32([[1e30, 3.3e30, -2e30]])
    result = bf.fuse(lambda x, gain: softmax(x * gain))(on_device(values), 1.1)
    assert_same(result, np.float32([[0, 1, 0]]), 0)


def test_complex_integers_and_other_byte_orders_are_read():
    power = bf.fuse(lambda x: abs(x.astype(np.complex64)).sum())
    voltages = np.array([3 + 4j, -5 + 12j])
    assert_same(power(bf.ndarray(voltages, dtype="ci8", space="cuda")), np.float32(18))
    assert_same(power(voltages.astype(">c16")), np.float32(18))


def test_users_functions_can_be_called_inside():
    span = bf.Reduction(
        "T x, T k",
        "T low, T high",
        "k * x, k * x",
        "min(a.low, b.low), max(a.high, b.high)",
        "INFINITY, -INFINITY",
    )
    fused = bf.fuse(lambda x, k: np.subtract(*span(x + 1, k, axis=1)))
    values = normal(3, 8)
    for k in (1.0, 2.0):
        assert_same(fused(on_device(values), k), -k * np.ptp(values + 1, axis=1))


def test_a_users_function_is_not_run_while_it_is_traced():
    ratio = bf.Elementwise("T a, T b", "T y", "y = a / b")
    assert_same(bf.fuse(lambda a, b: ratio(a, b))(on_device([6, 4]), on_device([3, 2])), [2, 2])


def stale_view(x):
    view = np.flip(x)
    x += 1
    return view


def through_view(x):
    x[1:] += 1


CAPTURED = np.ones(3)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, "np.where in place of 'if'"),
        (lambda x: x + CAPTURED, "only the arrays that are its arguments"),
        (lambda x: on_device(CAPTURED) + x, "only the arrays that are its arguments"),
        (lambda x: CAPTURED, "does not come from its arguments"),
        (np.sort, "numpy.sort cannot be part"),
        (stale_view, "view of an array that it has changed"),
        (through_view, "through a view"),
        (lambda x: x.astype("i8"), "64 bits in NumPy and 8 in Bifrost"),
        (lambda x: x.astype(np.float16), "cannot work in float16"),
    ],
)
def test_what_cannot_be_traced_is_named(function, words):
    with pytest.raises(TypeError, match=words):
        bf.fuse(function)(np.ones(3))


def test_arguments_that_are_no_arrays_are_named():
    with pytest.raises(TypeError, match="softmax takes arrays and numbers, not dict"):
        bf.fuse(softmax)({})
    with pytest.raises(TypeError, match="mask"):
        bf.fuse(softmax)(np.ma.array([1.0, 2], mask=[0, 1]))
