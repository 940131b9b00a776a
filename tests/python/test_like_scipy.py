"""The functions that reduce, against SciPy's."""

import numpy as np
import pytest
from scipy import special, stats
from support import assert_same, extreme, normal, on_device

import bifrost as bf

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
PRECISIONS = [np.float32, pytest.param(np.float64, marks=pytest.mark.long)]


def cases(dtype):
    rng = np.random.default_rng(6)
    for case in range(24):
        shape = rng.integers(2, 12, 2)
        values = (normal(*shape, seed=case) * 10.0 ** rng.integers(-3, 5)).astype(dtype)
        yield np.where(rng.random(shape) < (case % 3) / 8, extreme(rng, shape, dtype), values)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_exponentials_of_any_size(name, dtype):
    atol = np.finfo(dtype).eps * 4 if name != "softmax" else np.finfo(dtype).tiny
    for i, values in enumerate(cases(dtype)):
        axis = [1, None][i % 2]
        expected = getattr(special, name)(values, axis)
        assert_same(getattr(bf.special, name)(on_device(values), axis), expected, 16, atol)


def test_logsumexp_with_weights_and_signs():
    rng = np.random.default_rng(7)
    a, b = normal(40, 5, dtype=np.float64) * 400, rng.choice([0, 0.5, -1, 2], (40, 5))
    a[0], a[1, 0], b[1, 0], b[2], a[3], b[3] = -np.inf, np.inf, 0, 0, 1, [1, -1, 0, 0, 0]
    options = {"axis": 1, "keepdims": True}
    actual = bf.special.logsumexp(on_device(a), b=b, return_sign=True, **options)
    expected = special.logsumexp(a, b=b, return_sign=True, **options)
    assert_same(actual[0], expected[0], 16)
    assert_same(actual[1], expected[1], 0)
    assert_same(bf.special.logsumexp(a, b=b, **options), special.logsumexp(a, b=b, **options), 16)


@pytest.mark.parametrize(
    ("a", "options"),
    [([0, -40], {}), ([], {}), (3, {}), ([1, 2], {"b": 2}), ([1000 + 1j, 999 - 2j], {})],
)
def test_logsumexp_of_unusual_arguments(a, options):
    assert_same(bf.special.logsumexp(a, **options), special.logsumexp(a, **options))


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_scores(dtype, nan_policy):
    rng = np.random.default_rng(8)
    for ddof in (0, 1, 2):
        values = (normal(30, 7, seed=ddof) * 10.0 ** rng.integers(-15, 15, 7)).astype(dtype)
        values[3, 1], values[:, 2], values[:, 3], values[0, 4] = np.nan, 0.25, np.nan, np.inf
        options, atol = {"ddof": ddof, "nan_policy": nan_policy}, 16 * np.finfo(dtype).eps
        assert_same(
            bf.stats.zscore(on_device(values), **options), stats.zscore(values, **options), 16, atol
        )
        # The mean of equal values is only rounded differently.
        scores, compare = values[:4, [0, 1, 5]], values[2:, [0, 1, 5]]
        expected = stats.zmap(scores, compare, **options)
        assert_same(
            bf.stats.zmap(on_device(scores), on_device(compare), **options), expected, 16, atol
        )


def test_equal_values_have_no_scores():
    values = np.broadcast_to(normal(20, dtype=np.float64), (5000, 20))
    assert np.isnan(bf.stats.zscore(values.copy())).all()


def test_scores_of_integers_and_complex_numbers():
    for values in (np.arange(12).reshape(3, 4) ** 2, normal(3, 4, dtype=np.complex128)):
        assert_same(bf.stats.zscore(values, None), stats.zscore(values, None), 16)


@pytest.mark.parametrize("lmb", [0, 1e-3, -0.5, 1, 2.5, 300, -300])
def test_boxcox_likelihood(lmb):
    data = np.exp(normal(25, 4, dtype=np.float64) * [0.01, 1, 10, 100])
    assert_same(bf.stats.boxcox_llf(lmb, on_device(data)), stats.boxcox_llf(lmb, data), 1e5)
    data[2, 1], data[4, 2] = np.nan, -1
    for options in ({"nan_policy": "omit", "keepdims": True}, {}):
        expected = stats.boxcox_llf(lmb, data, **options)
        assert_same(bf.stats.boxcox_llf(lmb, on_device(data), **options), expected, 1e5)


def test_boxcox_likelihood_is_continuous_at_zero_and_nan_for_no_data():
    data = [1, 2, 7.5]
    assert_same(bf.stats.boxcox_llf(1e-200, data), stats.boxcox_llf(0, data), 16)
    assert np.isnan(bf.stats.boxcox_llf(1, []))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="zscore: the input contains NaN"):
        bf.stats.zscore(on_device([1, np.nan]), nan_policy="raise")
    with pytest.raises(ValueError, match="nan_policy is 'skip'"):
        bf.stats.zmap([1], [1, 2], nan_policy="skip")
    with pytest.raises(TypeError, match="boxcox_llf: data cannot have the type complex128"):
        bf.stats.boxcox_llf(1, [1j, 2])
    with pytest.raises(TypeError, match="softmax cannot take <U1"):
        bf.special.softmax(["a"])
