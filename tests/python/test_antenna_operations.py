"""Fir, LinAlg and Romein, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.signal
from formats import assert_close
from support import host, nibbles, normal

import bifrost as bf
from bifrost.fir import Fir
from bifrost.linalg import LinAlg
from bifrost.romein import Romein


def voltages(space, *shape):
    parts = np.random.default_rng(3).integers(-128, 128, (*shape, 2), np.int8)
    parts.reshape(-1)[:6] = -128
    array = bf.asarray(parts.view([("re", "i1"), ("im", "i1")])[..., 0], space)
    return array, parts[..., 0] + 1j * parts[..., 1]


@pytest.mark.parametrize("decim", [1, 3])
def test_fir_is_lfilter_with_its_taps_reversed(space, decim):
    samples, values = voltages(space, 96, 5, 2)
    coeffs = normal(13, 5, 2, dtype=np.float64)
    fir = Fir()
    fir.init(bf.asarray(coeffs, space), decim, space)

    def filtered(begin, end):
        out = bf.empty(((end - begin) // decim, 5, 2), "cf32", space)
        return host(fir.execute(samples[begin:end], out))

    expected = np.stack(
        [
            scipy.signal.lfilter(taps[::-1], 1, series)[::decim]
            for taps, series in zip(coeffs.reshape(13, -1).T, values.reshape(96, -1).T, strict=True)
        ],
        -1,
    ).reshape(-1, 5, 2)
    # Two of the calls are shorter than the filter.
    pieces = [filtered(*span) for span in [(0, 30), (30, 33), (33, 39), (39, 96)]]
    assert_close(np.concatenate(pieces), expected, 1e-7)
    fir.reset_state()
    assert_close(filtered(0, 96), expected, 1e-7)
    fir.set_coeffs(2 * coeffs)
    assert_close(filtered(0, 96), 2 * expected, 1e-7)


def test_fir_reads_its_coefficients_at_each_call():
    coeffs, fir = np.array([1.0, 0.0]), Fir()
    with pytest.raises(bf.Error, match="call init first"):
        fir.execute(np.zeros(2), np.zeros(2))
    fir.init(coeffs)
    assert fir.execute(np.array([1.0, 2.0]), np.zeros(2)).tolist() == [0, 1]
    coeffs[1] = 10
    assert fir.execute(np.array([3.0, 4.0]), np.zeros(2)).tolist() == [32, 43]
    fir.init(np.ones((4, 3)), 2)
    with pytest.raises(bf.Error, match=r"\[4, 3\], but frames of \[5\]"):
        fir.execute(np.zeros((8, 5)), np.zeros((4, 5)))
    with pytest.raises(bf.Error, match="does not divide 7"):
        fir.execute(np.zeros((7, 3)), np.zeros((3, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_matmul_broadcasts_and_blends(space, dtype, optional):
    optional("blas")
    a, b, c = (
        normal(*shape, dtype=dtype, seed=len(shape))
        for shape in [(3, 1, 7, 9), (9, 4), (3, 2, 7, 4)]
    )
    out = bf.asarray(c.copy(), space)
    assert LinAlg().matmul(2, bf.asarray(a, space), bf.asarray(b, space), -0.5, out) is out
    assert_close(host(out), 2 * a @ b - 0.5 * c)


def test_matmul_honours_conjugation_and_transposes(space, optional):
    optional("blas")
    a, b = normal(6, 5, dtype=np.complex64), normal(6, 3, dtype=np.complex64, seed=1)
    left, right, out = bf.asarray(a, space), bf.asarray(b, space), bf.empty((5, 3), "cf32", space)
    assert_close(host(LinAlg().matmul(None, left.T.conj(), right, None, out)), a.conj().T @ b)
    assert_close(host(LinAlg().matmul(None, left.T, right.conj(), None, out)), a.T @ b.conj())


def test_hermitian_products_of_integers_are_exact_and_leave_the_upper_triangle(space):
    samples, values = voltages(space, 300, 2, 37)
    terms, x = samples.transpose(1, 0, 2), values.transpose(1, 0, 2)
    expected = np.where(np.tri(37), x.conj().swapaxes(1, 2) @ x, 7)
    for a, b, conjugated in [
        (None, terms, False),
        (terms.transpose(0, 2, 1), None, True),
        (None, terms.conj(), True),
    ]:
        out = bf.asarray(np.full((2, 37, 37), 7, np.complex128), space)
        assert (
            host(LinAlg().matmul(1, a, b, 0, out)) == (expected.conj() if conjugated else expected)
        ).all()


def test_beams_of_four_bit_voltages_have_the_real_part_high(space):
    codes = np.random.default_rng(1).integers(0, 256, (50, 3, 40), np.uint8)
    high, low = nibbles(codes)
    weights = normal(3, 6, 40, dtype=np.complex64)
    samples = bf.ndarray(codes, dtype="ci4", space=space).transpose(1, 2, 0)
    out = LinAlg().matmul(
        1, bf.asarray(weights, space), samples, 0, bf.empty((3, 6, 50), "cf32", space)
    )
    assert_close(host(out), weights @ (high + 1j * low).transpose(1, 2, 0))


@pytest.mark.parametrize("polmajor", [True, False])
@pytest.mark.parametrize("dtype", ["cf32", "ci4"])
def test_romein(space, polmajor, dtype):
    random = np.random.default_rng(2)
    corners = random.integers(-3, 15, (3, 4, 2, 30), np.int32)
    kernels = normal(4, 2, 30, 5, 5, dtype=np.complex64)
    codes = random.integers(0, 256, (4, 2, 30), np.uint8)
    high, low = nibbles(codes)
    values = (low + 1j * high).astype(np.complex64)
    padded = np.ones((4, 2, 26, 26), complex)
    for at in np.ndindex(values.shape):
        x, y = corners[0][at] + 5, corners[1][at] + 5
        padded[at[:2]][y : y + 5, x : x + 5] += values[at] * kernels[at].conj()

    def given(array, axis, **options):
        return bf.ndarray(
            array if polmajor else array.swapaxes(axis, axis + 1).copy(), space=space, **options
        )

    gridder = Romein()
    gridder.init(given(corners, 2), given(kernels, 1), 16, polmajor)
    grid = bf.asarray(np.ones((4, 2, 16, 16), np.complex64), space)
    gridder.execute(given(values if dtype == "cf32" else codes, 1, dtype=dtype), grid)
    assert_close(host(grid), padded[..., 5:-5, 5:-5])
