"""`read_audio`, on a device of ALSA's that plays a file."""

import json
from pathlib import Path

import numpy as np
import pytest
from packets import Stream, noise


@pytest.fixture(autouse=True)
def _only_virtual_devices(_own_folder, monkeypatch):
    Path("alsa.conf").write_text(
        'pcm.tape { type file; slave.pcm { type null }; file "/dev/null"; infile "tape.raw" }\n'
        "pcm.default tape\npcm.hw { type none }\n"
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(Path("alsa.conf").resolve()))


def pipeline(*takes):
    blocks = [
        {"read_audio": {"audio_kwargs": takes, "gulp_nframe": 300}},
        {"serialize": {"filename": "out.bf"}},
    ]
    Path("p.yaml").write_text(json.dumps({"blocks": blocks}))
    return "run", "p.yaml"


@pytest.mark.parametrize(
    ("nbit", "channels", "dtype"), [(8, 1, "u8"), (16, 2, "i16"), (32, 3, "i32")]
)
def test_every_sample_arrives(bifrost, nbit, channels, dtype):
    sound = noise(40_000, channels, nbit // 8).tobytes()
    Path("tape.raw").write_bytes(sound)
    take = {"input_device": "tape", "rate": 8000, "channels": channels, "nbits": nbit}
    bifrost(*pipeline(take | {"duration": 1.25}))
    stream = Stream()
    assert (stream.dtype, stream.shape, stream.labels) == (dtype, [-1, channels], ["time", "pol"])
    assert stream.scales["time"] == [0, 1 / 8000]
    assert stream.bytes == sound[: len(sound) // 4]


def test_24_bits_keep_their_values(bifrost):
    values = np.random.default_rng(0).integers(-(2**23), 2**23, (9000, 2), dtype=np.int32)
    (values << 8).tofile("tape.raw")
    bifrost(*pipeline({"input_device": "tape", "nbits": 24, "duration": 0.1}))
    assert Stream().bytes == values[:4410].tobytes()


@pytest.mark.parametrize(
    ("take", "cause"),
    [
        ({"input_device": "microphone"}, "tape"),
        ({"chanels": 2}, "channels"),
        ({"nbits": 12}, "8, 16, 24 or 32"),
        ({"rate": 0}, "rate is 0"),
    ],
)
def test_bad_settings_are_named(bifrost, take, cause):
    Path("tape.raw").touch()
    assert cause in bifrost.refuses(*pipeline(take))
