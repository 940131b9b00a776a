"""The Python side of users' functions. tests/core/functions_test.cpp has the kernels."""

import numpy as np
import pytest
from support import assert_same, normal, on_device

import bifrost as bf

POWER = bf.Elementwise(
    "T x, real(T) gain",
    "real(T) y",
    {"complex": "y = gain * x.mag2()", "f32, f64": "y = gain * squared(x)"},
    preamble="template <class U> U squared(U x) { return x * x; }",
    name="power",
)
WELFORD = bf.Reduction(
    "T x",
    "T mean, T variance",
    state="f64 n, f64 mean, f64 squares",
    map="1, x, 0",
    combine="""const double n = a.n + b.n, step = b.mean - a.mean, share = n > 0 ? b.n / n : 0;
               return {n, a.mean + step * share,
                       a.squares + b.squares + step * step * a.n * share}""",
    identity="0, 0, 0",
    finish="mean = total.mean; variance = total.squares / _count",
)


def test_a_body_for_each_type(space):
    for dtype in (np.float64, np.complex64):
        values = normal(3, 4, dtype=dtype)
        result = POWER(bf.ndarray(values, space=space), 2)
        assert result.bf.space == space
        assert_same(result, 2 * abs(values) ** 2)
    with pytest.raises(bf.Error, match="power: 'x' is i64, but there are bodies only for complex"):
        POWER([1], 2)


def test_outputs_that_are_given(space):
    values = normal(6, dtype=np.float64)
    array = bf.ndarray(values, space=space)
    out = array[1:]
    assert POWER(array[:-1], 1, out=out) is out
    assert_same(out, values[:-1] ** 2)


def test_plain_arrays_give_plain_arrays_and_numbers():
    assert type(POWER(np.ones(2), 1)) is np.ndarray
    assert WELFORD(np.array([1.0, 3], ">f8")) == (2, 1)
    assert type(WELFORD([1.0, 3])[0]) is np.float64


@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (0, True), ((-1, 0), False)])
def test_a_reduction_with_several_outputs(axis, keepdims):
    values = 1e6 + normal(5, 6, 7, dtype=np.float64)
    mean, variance = WELFORD(on_device(values), axis=axis, keepdims=keepdims)
    assert_same(mean, values.mean(axis, keepdims=keepdims), 16)
    assert_same(variance, values.var(axis, keepdims=keepdims), 0, 1e-8)


def test_a_lazy_conjugate_is_heeded(space):
    total = bf.Reduction("T x", "T y", "x", "a + b", 0)
    assert_same(total(bf.ndarray(np.array([1j, 2j]), space=space).conj()), np.array(-3j))


def test_nothing_is_copied_between_spaces():
    with pytest.raises(bf.Error, match="'x' is in cuda memory and 'gain' is in system"):
        POWER(on_device([1.0]), np.ones(1))
