"""Against SciPy, and where that is itself inexact, against quadrature and long decimals."""

import decimal

import numpy as np
import pytest
from scipy import integrate, special
from support import host

import bifrost as bf

EDGES = [0, -0.0, np.inf, -np.inf, np.nan, 1e-320, 1e-300, 1e300, -1e300, 1e150, -1e150]


def spread(least, most, count, seed=0):
    return np.exp(np.random.default_rng(seed).uniform(np.log(least), np.log(most), count))


def assert_relative(actual, expected, tolerance, floor):
    np.testing.assert_allclose(host(actual), expected, rtol=tolerance, atol=floor)


@pytest.mark.parametrize(
    ("dtype", "tolerance", "floor"), [(np.float64, 5e-13, 1e-305), (np.float32, 2e-7, 1e-37)]
)
def test_log_ndtr_holds_far_into_both_tails(space, dtype, tolerance, floor):
    sizes = spread(1e-8, 1e12, 3000)
    borders = np.nextafter(np.array([[-20.0], [-1]]), [-np.inf, np.inf]).ravel()
    with np.errstate(over="ignore"):
        x = np.concatenate([sizes, -sizes, np.linspace(-45, 45, 901), borders, EDGES]).astype(dtype)
        expected = special.log_ndtr(x.astype(float)).astype(dtype)
    result = bf.special.log_ndtr(bf.asarray(x, space))
    assert (result.bf.space, result.dtype) == (space, dtype)
    assert_relative(result, expected, tolerance, floor)


@pytest.mark.parametrize(
    ("dtype", "tolerance", "floor"), [(np.float64, 1e-13, 1e-305), (np.float32, 2e-7, 1e-37)]
)
def test_expn_holds_for_every_order_and_size(space, dtype, tolerance, floor):
    n = np.array([-1, *range(24), 49, 50, 51, 200, 201, 5000, 10**6, 10**9])[:, None]
    borders = np.nextafter(np.array([[1.0], [3], [20]]), [0, np.inf]).ravel()
    with np.errstate(over="ignore"):
        x = np.concatenate([spread(1e-12, 800, 400), borders, [1, -1, 760], EDGES]).astype(dtype)
        expected = special.expn(n, x.astype(float)).astype(dtype)
    result = bf.special.expn(n, bf.asarray(x, space))
    assert (result.bf.space, result.dtype) == (space, dtype)
    assert_relative(result, expected, tolerance, floor)


@pytest.mark.parametrize(("n", "x"), [(1, 1.0001), (2, 3.1), (20, 1e-3), (150, 21), (201, 0.5)])
def test_expn_is_its_integral(n, x):
    # With t = 1 + u / (x + n), the integrand falls off over a length of about 1.
    def integrand(u):
        return np.exp(-x * u / (x + n) - n * np.log1p(u / (x + n)))

    area = integrate.quad(integrand, 0, np.inf, epsabs=0, epsrel=2e-14)[0]
    assert bf.special.expn(n, x) == pytest.approx(area * np.exp(-x) / (x + n), rel=1e-13, abs=0)


def test_expn_is_exact_where_scipy_is_not(space):
    def exact(n, x):
        with decimal.localcontext(prec=60):
            x, tail = decimal.Decimal(x), 0
            for k in range(2000, 0, -1):
                tail = k * (n - 1 + k) / (x + n + 2 * k - tail)
            return float((-x).exp() / (x + n - tail))

    orders = [1, 2, 19, 20, 51, 200, 201, 5000]
    points = [0.3, 0.999, 1.0001, 3.01, 20.1, 219.3, 690.3]
    result = bf.special.expn(np.array(orders)[:, None], bf.asarray(np.array(points), space))
    assert_relative(result, [[exact(n, x) for x in points] for n in orders], 4e-15, 0)


def test_arguments_are_taken_as_scipy_takes_them(space):
    assert isinstance(bf.special.log_ndtr(-3), np.float64)
    assert bf.special.expn(2.9, 0) == 1
    whole = np.arange(12, dtype=np.int16).reshape(3, 4)
    assert_relative(
        bf.special.expn(bf.asarray(whole, space).T[::-1], 0.3),
        special.expn(whole.T[::-1], 0.3),
        1e-14,
        0,
    )
    assert bf.special.log_ndtr(bf.zeros((0, 3), space=space)).shape == (0, 3)
    single = bf.special.log_ndtr(bf.zeros((), "f64", space))
    assert host(bf.asarray(single)) == pytest.approx(np.log(0.5))
    out = bf.asarray(np.array([-30.0, 2.0]), space)
    assert bf.special.log_ndtr(out, out=out) is out
    assert_relative(out, special.log_ndtr([-30, 2]), 1e-14, 0)
    row = bf.asarray(np.arange(4.0), space)
    bf.special.log_ndtr(row[:-1], out=(row[1:],))
    assert_relative(row[1:], special.log_ndtr([0, 1, 2]), 1e-14, 0)
    assert bf.special.log_ndtr(np.ones(2, ">f4")).dtype == np.float32


def test_a_maps_own_function_of_that_name_wins(space):
    y = bf.zeros((1,), space=space)
    own = "__device__ float log_ndtr(float x) { return 7; }"
    bf.map("y = log_ndtr(y) + expn(5, y)", {"y": y}, extra_code=own)
    assert host(y) == 7.25


def test_what_cannot_be_done_is_named():
    with pytest.raises(TypeError, match="log_ndtr: x cannot have the type complex128"):
        bf.special.log_ndtr([1j])
    with pytest.raises(TypeError, match="cannot cast float64 to int64"):
        bf.special.expn(1, [1.0], out=np.zeros(1, np.int64))
    with pytest.raises(bf.DeviceMemoryError, match="both in cuda and on the host"):
        bf.special.log_ndtr(bf.zeros((2,), space="cuda"), out=np.zeros(2))
    with pytest.raises(ValueError, match=r"output has the shape \(1,\), not \(2,\)"):
        bf.special.log_ndtr([1, 2], out=np.zeros(1))
