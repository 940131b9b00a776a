"""Public telescope files, against the answers of established readers."""

import json

import numpy as np
import pytest
from bursts import search
from formats import assert_close, read_guppi, read_sigproc, spectra

FORMATS = {".raw": "guppi", ".fil": "sigproc", ".tim": "sigproc", ".wav": "wav", ".vdif": "vdif"}
FORMATS |= {".fits": "psrfits", ".sf": "psrfits", ".h5": "fbh5"}


def answers(samples, extension):
    files = json.loads((samples / "manifest.json").read_text())["files"]
    return {
        entry["file"]: entry["expected"] for entry in files if entry["file"].endswith(extension)
    }


def assert_checksums(array, values):
    flat = array.view(array.real.dtype).ravel()
    assert flat.size == values["count"]
    x = (
        np.array([int(each) for each in flat], dtype=object)
        if values["exact"]
        else flat.astype(float)
    )
    sums = x.sum(), (x * x).sum(), (x * (np.arange(x.size) % 1009 + 1)).sum()
    if values["exact"]:
        assert list(flat[:8]) == values["first8"]
        assert sums == (values["sum"], values["sum_sq"], values["wsum"])
    else:
        assert list(flat[:8]) == pytest.approx(values["first8"], rel=1e-7)
        assert sums[0] == pytest.approx(values["sum"], abs=1e-7 * values["sum_abs"])
        assert sums[1] == pytest.approx(values["sum_sq"], rel=1e-6)
        assert sums[2] == pytest.approx(values["wsum"], abs=5e-5 * values["sum_abs"])


def assert_facts(info, expected):
    if "start_utc" in expected:
        late = np.datetime64(info["start_utc"]) - np.datetime64(expected["start_utc"])
        assert abs(late) <= np.timedelta64(2, "us")
    for key in ("tsamp_s", "sample_rate_hz", "first_chan_mhz", "chan_step_mhz"):
        if key in expected:
            assert info[key] == pytest.approx(expected[key], rel=1e-14)
    shape = expected.get("shape", [0, expected.get("header", {}).get("OBSNCHAN"), 2])
    assert info["shape"] == shape[:3]


@pytest.mark.parametrize(
    ("extension", "count"),
    {
        ".raw": 4,
        ".fil": 8,
        ".tim": 2,
        ".wav": 9,
        ".vdif": 6,
        ".fits": 1,
        ".sf": 1,
        ".h5": 2,
    }.items(),
)
def test_every_file_gives_the_manifests_answers(bifrost, samples, extension, count):
    entries = answers(samples, extension)
    assert len(entries) == count
    for name, expected in entries.items():
        print(name)
        source = [samples / name]
        if name == "evn_bad_thread_clock.vdif":
            assert "for threads 0, 2, 4, 6, but at 2014-06-16" in bifrost.refuses("info", *source)
            continue
        if expected.get("sample_rate_in_file") is False:
            assert "--sample-rate" in bifrost.refuses("info", *source)
            source += ["--sample-rate", expected["sample_rate_hz"]]
        info = bifrost.json("info", *source)
        assert info["format"] == FORMATS[extension]
        assert_facts(info, expected)

        warnings = bifrost("convert", *source, "-o", "direct.npy").stderr
        assert ("cut short" in warnings) == (
            name in ("s32_cut_short.wav", "gbt_blc_header_only.raw")
        )
        direct = np.load("direct.npy")
        assert list(direct.shape) == info["shape"]
        kinds = [key for key in ("values_levels", "values_scaled", "values") if key in expected]
        if kinds:
            assert_checksums(direct, expected[kinds[0]])

        bifrost("convert", *source, "-o", "copy" + extension)
        source[0] = "copy" + extension
        copied = bifrost.json("info", *source)
        assert copied["dtype"] == ("f32" if "values_scaled" in expected else info["dtype"])
        assert_facts(copied, expected)
        bifrost("convert", *source, "-o", "copy.npy")
        assert np.array_equal(np.load("copy.npy"), direct)


def test_dada_files_give_the_manifests_answers(bifrost, samples):
    entries = answers(samples, ".dada")
    assert len(entries) == 3
    for name, expected in entries.items():
        bifrost("convert", samples / name, "-o", "copy.dada")
        for path in samples / name, "copy.dada":
            bifrost("convert", path, "-o", "x.npy")
            assert_checksums(np.load("x.npy"), expected["values"])
            info = bifrost.json("info", path)
            # The reader behind the manifest leaves this key out.
            fraction_ns = int(expected["header"].get("PICOSECONDS", 0)) / 1e3
            late = np.datetime64(info["start_utc"]) - np.datetime64(expected["start_utc"])
            assert late.astype(int) == pytest.approx(fraction_ns, abs=2)
            assert info["tsamp_s"] == pytest.approx(expected["tsamp_s"], rel=1e-14)
            nchan, step = expected["shape"][1], info["chan_step_mhz"]
            assert step * nchan == expected["bandwidth_mhz"]
            assert info["first_chan_mhz"] + step * (nchan - 1) / 2 == expected["centre_mhz"]


@pytest.mark.parametrize("kind", ["drx", "tbn", "tbf", "cor"])
def test_lwa_files_give_the_manifests_answers(bifrost, samples, kind):
    ((name, expected),) = answers(samples, f"{kind}.dat").items()
    info = bifrost.json("info", samples / name)
    assert (info["format"], info["start_utc"]) == (f"lwa-{kind}", expected["start_utc"])
    if "sample_rate_hz" in expected:
        assert info["sample_rate_hz"] == expected["sample_rate_hz"]
        assert info.get("cfreq", 0) * 1e6 == pytest.approx(expected["centre_hz"])
    else:
        assert info["first_chan_mhz"] == expected["first_frame_first_chan_hz"] / 1e6
        assert info["chan_step_mhz"] == expected["chan_step_hz"] / 1e6

    warnings = bifrost("convert", samples / name, "-o", "x.npy").stderr
    assert (f"{expected['trailing_bytes']} bytes" in warnings) == (expected["trailing_bytes"] > 0)
    values = np.load("x.npy")
    _, *frame_shape, _ = expected["shape"]
    if kind in ("drx", "tbn"):
        values = np.moveaxis(values.reshape(-1, *frame_shape, *values.shape[1:]), 1, -1)
    # The manifest has the frames as the file has them, and this one starts in mid-set.
    frames = values.reshape(-1, *frame_shape)[int(kind == "drx") :][: expected["frames"]]
    assert_checksums(np.ascontiguousarray(frames), expected["values"])


def test_the_burst_is_the_only_candidate_in_the_padded_psrfits(bifrost, samples):
    ((name, expected),) = answers(samples, ".fits").items()
    (top,) = search(bifrost, file=samples / name, max_dm=1000)
    assert top["dm"] == pytest.approx(475, abs=3)
    assert top["time_s"] == pytest.approx(expected["pulse"]["time_s"], abs=3 * expected["tsamp_s"])
    assert top["snr"] >= 0.85 * expected["pulse"]["snr"]


@pytest.mark.parametrize(
    ("nfft", "nint", "pol"), [(64, 8, "I"), (2048, 2, "IQUV"), (75, 3, "coherence")]
)
def test_puppi_spectra_match_in_value_frequency_and_time(bifrost, samples, nfft, nint, pol):
    _, voltages = read_guppi(samples / "puppi_directio.raw")
    for name in ("puppi_directio.raw", "puppi_pktfmt_simple.raw"):
        bifrost(
            "spectrometer",
            samples / name,
            "-o",
            "x.fil",
            "--nfft",
            nfft,
            "--nint",
            nint,
            "--pol",
            pol,
        )
        header, data = read_sigproc("x.fil")
        assert_close(data, spectra(voltages / 128, nfft, nint, pol))
        assert header["fch1"] == pytest.approx(352 - nfft // 2 * 3.125 / nfft, rel=1e-15)
        assert header["foff"] == pytest.approx(3.125 / nfft, rel=1e-15)
        assert header["tsamp"] == pytest.approx(3.2e-7 * nfft * nint, rel=1e-15)
        assert header["tstart"] == pytest.approx(58132 + 51093 / 86400, abs=1e-11)
        assert (header["src_raj"], header["src_dej"]) == pytest.approx((181037.28, 174437.3801))
        assert (header["source_name"], header["telescope_id"]) == ("J1810+1744", 1)


def test_fine_channels_follow_the_width_when_the_sample_time_disagrees(bifrost, samples):
    result = bifrost(
        "spectrometer", samples / "puppi_overlap.raw", "-o", "x.fil", "--nfft", 32, "--nint", 2
    )
    assert "fine channels follow the width" in result.stderr
    header, data = read_sigproc("x.fil")
    assert (header["foff"], len(data)) == (3.125 / 32, 3904 // 64)
