"""Public telescope files, against the answers of established readers."""

import json

import numpy as np
import pytest
from formats import assert_close, read_guppi, read_sigproc, spectra

FORMATS = {".raw": "guppi", ".fil": "sigproc", ".tim": "sigproc", ".wav": "wav"}


def assert_checksums(array, values):
    flat = array.view(array.real.dtype).ravel()
    assert flat.size == values["count"]
    x = (
        np.array([int(each) for each in flat], dtype=object)
        if values["exact"]
        else flat.astype(float)
    )
    sums = x.sum(), (x * x).sum(), (x * (np.arange(x.size) % 1009 + 1)).sum()
    assert list(flat[:8]) == values["first8"]
    if values["exact"]:
        assert sums == (values["sum"], values["sum_sq"], values["wsum"])
    else:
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
    ("extension", "count"), [(".raw", 4), (".fil", 8), (".tim", 2), (".wav", 9)]
)
def test_every_file_gives_the_manifests_answers(bifrost, samples, extension, count):
    manifest = json.loads((samples / "manifest.json").read_text())
    entries = [entry for entry in manifest["files"] if entry["file"].endswith(extension)]
    assert len(entries) == count
    for entry in entries:
        print(name := entry["file"])
        info = bifrost.json("info", samples / name)
        assert info["format"] == FORMATS[extension]
        assert_facts(info, entry["expected"])

        warnings = bifrost("convert", samples / name, "-o", "direct.npy").stderr
        assert ("cut short" in warnings) == (
            name in ("s32_cut_short.wav", "gbt_blc_header_only.raw")
        )
        direct = np.load("direct.npy")
        assert list(direct.shape) == info["shape"]
        if "values" in entry["expected"]:
            assert_checksums(direct, entry["expected"]["values"])

        bifrost("convert", samples / name, "-o", "copy" + extension)
        copied = bifrost.json("info", "copy" + extension)
        assert copied["dtype"] == info["dtype"]
        assert_facts(copied, entry["expected"])
        bifrost("convert", "copy" + extension, "-o", "copy.npy")
        assert np.array_equal(np.load("copy.npy"), direct)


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
