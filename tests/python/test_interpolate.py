"""Against SciPy, and against polynomials that are known."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy import interpolate
from support import host, normal

import bifrost as bf

KINDS = ["BarycentricInterpolator", "KroghInterpolator"]


def chebyshev(count):
    return np.cos(np.pi * (np.arange(count) + 0.5) / count)


def assert_near(actual, expected, tolerance=1e-9):
    assert actual.shape == expected.shape
    scale = max(1, np.abs(expected).max(initial=0))
    np.testing.assert_allclose(host(actual), expected, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("kind", KINDS)
def test_any_layout_gives_what_scipy_does(space, kind):
    random = np.random.default_rng(1)
    for seed in range(40):
        nodes = random.permutation(chebyshev(random.integers(1, 9))) * 3 + 10
        shape = list(random.integers(1, 4, random.integers(0, 3)))
        axis = int(random.integers(-len(shape) - 1, len(shape) + 1))
        shape.insert(axis % (len(shape) + 1), len(nodes))
        values = normal(*shape, dtype=random.choice([np.float32, np.complex128]), seed=seed)
        points = np.asarray(random.uniform(7, 13, random.integers(1, 4, random.integers(0, 3))))
        points.flat[0] = nodes[0] if seed % 2 else points.flat[0]
        spaces = random.permutation([space, *random.choice([space, "system"], 2)])
        placed = [
            bf.asarray(a, str(b)) for a, b in zip([nodes, values, points], spaces, strict=True)
        ]

        ours = getattr(bf.interpolate, kind)(*placed[:2], axis)
        theirs = interpolate.KroghInterpolator(nodes, values, axis)
        assert ours(placed[2]).bf.space == space
        assert_near(ours(placed[2]), theirs(points))
        assert_near(ours.derivative(placed[2], 2), theirs.derivative(points, 2))
        assert_near(ours.derivatives(placed[2]), theirs.derivatives(points))
        assert not host(ours.derivative(placed[2], 10**9)).any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_lazy_conjugate_is_heeded(space, kind, dtype):
    values = bf.asarray(np.array([1j, 2 + 3j], dtype), space).conj()
    result = getattr(bf.interpolate, kind)([0, 1], values)([0.5])
    assert not result.bf.conjugated
    assert_near(result, np.array([1 - 2j]))


def test_repeated_nodes_give_derivatives(space):
    known = Polynomial([3, -1, 0.5, 2, -4, 1, 0.25])
    nodes = np.array([1.0, 1, 1, -2, 0, 0, 2])
    orders = [0, 1, 2, 0, 0, 1, 0]
    values = [known.deriv(order)(node) for node, order in zip(nodes, orders, strict=True)]
    points = np.linspace(-2, 2, 9)
    result = bf.interpolate.krogh_interpolate(bf.asarray(nodes, space), values, points, [3, 0, 7])
    assert_near(result, np.array([known.deriv(order)(points) for order in (3, 0, 7)]), 1e-13)


@pytest.mark.parametrize("width", [1e-150, 1, 1e150])
def test_a_thousand_nodes_are_stable_at_any_scale(space, width):
    nodes = chebyshev(1000)
    points = np.array([*np.linspace(-1, 1, 41), nodes[5], np.nextafter(nodes[6], 1)])
    values = bf.asarray(1 / (1 + 25 * nodes**2), space)
    result = bf.interpolate.barycentric_interpolate(nodes * width, values, points * width)
    assert_near(result, 1 / (1 + 25 * points**2), 1e-13)


def test_nodes_and_values_can_be_changed(space):
    nodes, points = chebyshev(7), np.linspace(-1, 1, 5)
    values = normal(2, 7, dtype=np.complex128)
    values[:, :4] = values[:, :4].real
    given = bf.ndarray(values[:, :4].real.copy(), space=space)
    polynomial = bf.interpolate.BarycentricInterpolator(nodes[:4], given, axis=1)
    given[...] = 0
    with pytest.raises(ValueError, match="xi must be distinct"):
        polynomial.add_xi(nodes[3:5], values[:, 3:5])
    polynomial.add_xi(nodes[4:], values[:, 4:])
    assert_near(polynomial(points), interpolate.barycentric_interpolate(nodes, values, points, 1))

    polynomial.set_yi(bf.asarray(nodes**3, space), axis=0)
    assert_near(polynomial.derivative(points), 3 * points**2)
    again = bf.interpolate.BarycentricInterpolator(nodes, nodes, wi=polynomial.wi)
    assert_near(again(points), points)
    assert polynomial(np.zeros((0, 2))).shape == (0, 2)


@pytest.mark.parametrize(
    ("kind", "nodes", "values", "message"),
    [
        (0, [0, 1, 1], [1, 2, 3], "xi must be distinct"),
        (1, [0, 1, 0], [1, 2, 3], "equal xi must be next to each other"),
        (1, [0, np.nan], [1, 2], "xi must be finite"),
        (0, [], [], "must be a list"),
        (1, [0, 1], [1, 2, 3], r"yi has the shape \(3,\), but needs 2 on axis 0"),
        (0, [0, 1], None, "there are no values yet"),
        (0, [0, 1j], [1, 2], "xi cannot have the type complex128"),
    ],
)
def test_bad_input_is_named(space, kind, nodes, values, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(bf.interpolate, KINDS[kind])(bf.asarray(np.array(nodes), space), values)(0.5)
