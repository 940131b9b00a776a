"""The functions on arrays, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.fft
from formats import assert_close
from support import as_complex, host, nibbles, normal

import bifrost as bf
from bifrost.DataType import DataType
from bifrost.fdmt import Fdmt
from bifrost.fft import Fft


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i8", -127, 127),
        ("u8", 0, 255),
        ("i16", -32767, 32767),
        ("u16", 0, 65535),
        ("i32", -(2**31) + 1, 2**31 - 1),
    ],
)
def test_quantize(space, dtype, low, high):
    values = np.float32([0.25, 0.75, 1.25, -0.25, -1e10, 1e10, 33.3, -70])
    out = bf.empty(8, dtype, space)
    assert bf.quantize(bf.asarray(values, space), out, 2) is out
    assert host(out).tolist() == np.rint(np.clip(2.0 * values.astype(float), low, high)).tolist()


def test_quantize_packs_the_first_value_highest(space):
    values = bf.asarray(np.complex64([1 + 2j, 6.6 - 200j, 0.9 - 0.4j, -1 - 1j]), space)
    packed = [
        host(bf.quantize(values, bf.empty(4, name, space))).tobytes()
        for name in ("ci4", "ci2", "ci1")
    ]
    assert packed == [b"\x12\x79\x10\xff", bytes([0b01010111, 0b01001111]), bytes([0b11101000])]


@pytest.mark.parametrize("dtype", ["ci8", "cf32"])
@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("conjugated", [False, True])
def test_unpack_keeps_the_originals_nibble_order(space, dtype, native, conjugated):
    codes = np.arange(256, dtype=np.uint8).reshape(8, 32)
    source = bf.ndarray(codes, dtype="ci4", space=space, native=native, conjugated=conjugated)
    out = host(bf.unpack(source, bf.empty(codes.shape, dtype, space)))
    high, low = nibbles(codes)
    expected = low + 1j * high if native else high + 1j * low
    assert (
        (out if dtype == "cf32" else as_complex(out))
        == (expected.conj() if conjugated else expected)
    ).all()


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "u2", "u4"])
@pytest.mark.parametrize("align_msb", [False, True])
def test_unpack_of_real_types(space, dtype, align_msb):
    codes, nbit = np.arange(256, dtype=np.uint8), int(dtype[1])
    source = bf.asarray(codes, space).view(DataType(dtype))
    out = bf.unpack.unpack(source, bf.empty(256 * 8 // nbit, "i8", space), align_msb)
    top = np.packbits(
        np.unpackbits(codes, bitorder="little").reshape(-1, nbit)[:, ::-1], axis=1
    ).ravel()
    expected = (
        top if align_msb else top.view(np.int8 if dtype[0] == "i" else np.uint8) >> (8 - nbit)
    )
    assert host(out).tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "op",
    ["sum", "mean", "min", "max", "stderr", "pwrsum", "pwrmean", "pwrmin", "pwrmax", "pwrstderr"],
)
def test_reduce(space, op):
    values = np.random.default_rng(0).integers(-128, 128, (3, 20, 5), np.int8)
    groups = values.reshape(3, 5, 4, 5).astype(float) ** (2 if "pwr" in op else 1)
    expected = groups.sum(2) / 2 if "stderr" in op else getattr(groups, op.removeprefix("pwr"))(2)
    assert_close(
        host(bf.reduce(bf.asarray(values, space), bf.empty((3, 5, 5), space=space), op)), expected
    )


def test_reduce_of_complex_values_and_of_wrong_shapes(space):
    values = normal(6, 4, dtype=np.complex64)
    assert_close(
        host(bf.reduce(bf.asarray(values, space).T, bf.empty((4, 1), "cf32", space))),
        values.sum(0)[:, None],
    )
    for shape in [(3, 2), (4, 4), (6,), (0, 4)]:
        with pytest.raises(bf.Error, match="exactly one axis"):
            bf.reduce(values, bf.empty(shape, "cf32"))


@pytest.mark.parametrize("axes", [None, (1, 0, 2), (-1, 0, 1)])
def test_transpose(space, axes):
    values = normal(3, 4, 5)
    expected = values.transpose(axes)
    assert (
        host(bf.transpose(bf.empty(expected.shape, space=space), bf.asarray(values, space), axes))
        == expected
    ).all()


def transformed(values, shape, dtype, space, inverse=False, **options):
    source, target, plan = bf.asarray(values, space), bf.empty(shape, dtype, space), Fft()
    plan.init(source, target, **options)
    with bf.block_scope().get_temp_storage(space).allocate(plan.workspace_size) as work:
        plan.execute_workspace(source, target, work.ptr, work.size, inverse)
    assert host(source).tobytes() == values.tobytes()
    return host(target)


@pytest.mark.parametrize("axes", [None, 1, (2, 0)])
@pytest.mark.parametrize("shift", [False, True])
def test_complex_transforms(space, axes, shift):
    values = normal(4, 7, 6, dtype=np.complex64)
    options = {"axes": axes, "apply_fftshift": shift}
    forward = scipy.fft.fftn(values, axes=axes)
    assert_close(
        transformed(values, values.shape, "cf32", space, **options),
        scipy.fft.fftshift(forward, axes) if shift else forward,
    )
    inverse = scipy.fft.ifftn(
        scipy.fft.ifftshift(values, axes) if shift else values, axes=axes, norm="forward"
    )
    assert_close(transformed(values, values.shape, "cf32", space, True, **options), inverse)


@pytest.mark.parametrize("length", [8, 9])
def test_real_transforms(space, length):
    values = np.random.default_rng(0).integers(-128, 128, (3, length), np.int8)
    spectrum = scipy.fft.rfft2(values / 128)
    assert_close(transformed(values, (3, 5), "cf64", space, True), spectrum, 1e-12)
    assert_close(
        transformed(spectrum.astype(np.complex64), values.shape, "f32", space),
        values / 128 * values.size,
    )
    with pytest.raises(bf.Error, match="apply_fftshift"):
        transformed(values, (3, 5), "cf32", space, apply_fftshift=True)
    with pytest.raises(bf.Error, match="call init"):
        Fft().execute(values, values)


def plain_fdmt(channels, freqs, ndelay):
    """Level by level, for a rising band. The result is [delay, time at the highest channel]."""

    def spread(low, high):
        return freqs[low] ** -2.0 - freqs[high] ** -2.0

    def merged(lower, upper):
        def row(delay):
            a, b = (
                int(delay * spread(lower[0], edge) / spread(lower[0], upper[1]) + 0.5)
                for edge in (lower[1], upper[0])
            )
            last = np.ceil(spread(*upper[:2]) / spread(0, -1) * (ndelay - 1))
            return lower[2](a) + np.roll(upper[2](delay - b - (delay - b > last)), b)

        return lower[0], upper[1], row

    level = [(c, c, lambda delay, c=c: channels[c]) for c in range(len(freqs))]
    spares_highest = True
    while len(level) > 1:
        start = len(level) % 2 * (not spares_highest)
        pairs = [merged(*level[i : i + 2]) for i in range(start, len(level) - 1, 2)]
        level = level[:start] + pairs + level[start + 2 * len(pairs) :]
        spares_highest = not spares_highest
    return np.array([np.roll(level[0][2](delay), -delay) for delay in range(ndelay)])


@pytest.mark.parametrize("df", [10.0, -10.0])
@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("ntime", [15, 700])
def test_fdmt(space, df, negative, ntime):
    values = np.random.default_rng(0).integers(0, 256, (2, 13, ntime), np.uint8)
    plan = Fdmt()
    plan.init(13, 20, 400.0, df)
    out = bf.asarray(np.full((2, 20, ntime), -1, np.float32), space)
    plan.execute(bf.asarray(values, space), out, negative)
    rising, ahead = slice(None, None, int(np.sign(df))), slice(None, None, -1 if negative else 1)
    expected = np.array(
        [
            plain_fdmt(plane[rising, ahead].astype(float), (400 + df * np.arange(13))[rising], 20)
            for plane in values
        ]
    )
    expected[:, np.add.outer(np.arange(20), np.arange(ntime)) >= ntime] = -1
    assert (host(out) == expected[..., ahead]).all()
    with pytest.raises(bf.Error, match=r"must be f32 \[2, 20"):
        plan.execute(bf.asarray(values, space), out[:, 1:])


def test_map_takes_numbers_with_the_originals_types(space):
    sizes = bf.zeros(7, "i32", space)
    numbers = {
        "a": 1,
        "b": 2**40,
        "c": 0.5,
        "d": 1j,
        "e": np.float64(1),
        "f": np.int8(1),
        "g": True,
    }
    code = "".join(f"sizes({i}) = sizeof({name});" for i, name in enumerate(numbers))
    bf.map(code, {"sizes": sizes, **numbers}, shape=(1,))
    assert host(sizes).tolist() == [4, 8, 4, 8, 8, 1, 1]


def test_map_with_complex_integers_vectors_and_extra_code(space):
    codes = np.arange(256, dtype=np.uint8).reshape(64, 4)
    out = bf.empty((64, 4), DataType("cf32").as_vector(2), space)
    bf.map.map(
        "Complex<float> v(x); y[0] = twice(v); y[1] = v.conj() * w",
        {
            "x": bf.ndarray(codes, dtype="ci4", space=space),
            "y": out,
            "w": bf.asarray(np.float32([1, 2, 3, 4]), space),
        },
        extra_code="__device__ Complex<float> twice(Complex<float> v) { return v * 2.0f; }",
        block_shape=(8, 8),
    )
    high, low = nibbles(codes)
    assert (host(out)["f0"] == 2 * (high + 1j * low)).all()
    assert (host(out)["f1"] == (high - 1j * low) * [1, 2, 3, 4]).all()


def test_map_names_what_is_wrong(capsys):
    a = bf.zeros(3)
    with pytest.raises(bf.Error, match="missing"):
        bf.map("a = missing", {"a": a})
    with pytest.raises(bf.Error, match="copy one to the other's space"):
        bf.map("a = b", {"a": a, "b": bf.zeros(3, space="cuda")})
    with pytest.raises(TypeError, match="'b'"):
        bf.map("a = b", {"a": a, "b": "text"})
    bf.map("a = 1", {"a": a}, func_name="set_to_one")
    bf.list_map_cache()
    assert "set_to_one" in capsys.readouterr().out
