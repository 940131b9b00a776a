"""The file blocks, as programs for the original call them."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support import collected, normal

import bifrost as bf


def test_binary_files_are_read_in_whole_frames_and_written_beside_themselves(space):
    from bifrost.blocks.binary_io import BinaryFileReadBlock, BinaryFileWriteBlock

    Path("data").mkdir()
    values = {name: normal(1003, dtype=np.complex64, seed=i) for i, name in enumerate("ab")}
    for name, array in values.items():
        array.tofile(f"data/{name}.bin")
    with bf.Pipeline() as pipeline:
        frames = BinaryFileReadBlock(["data/a.bin", "data/b.bin"], 100, 3, "cf32")
        BinaryFileWriteBlock(bf.blocks.copy(bf.blocks.copy(frames, space), "system"), "again")
        pipeline.run()
    for name, array in values.items():
        assert Path(f"data/{name}.bin.again").read_bytes() == array[:1000].tobytes()


def test_binary_read_has_the_header_of_the_original():
    np.arange(12, dtype=np.int16).tofile("x")
    header, frames = collected(
        bf.blocks.binary_read(["x"], gulp_size=4, gulp_nframe=2, dtype="i16")
    )
    tensor = header["_tensor"]
    assert (tensor["shape"], tensor["labels"]) == ([-1, 4], ["streamed", "gulped"])
    assert tensor["scales"] == [[0, 1], [0, 1]]
    assert frames.tolist() == np.arange(12).reshape(3, 4).tolist()


def test_each_recording_of_sound_is_a_sequence(monkeypatch, optional):
    from bifrost.blocks.audio import read_audio

    optional("sound")
    Path("alsa.conf").write_text(
        'pcm.tape { type file; slave.pcm { type null }; file "/dev/null"; infile "tape.raw" }\n'
        "pcm.default tape\npcm.hw { type none }\n"
    )
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(Path("alsa.conf").resolve()))
    tape = np.arange(30_000, dtype=np.int16)
    tape.tofile("tape.raw")
    takes = [{"rate": 8000, "channels": n, "duration": 0.25} for n in (1, 2)]
    gulps = [np.array(gulp.data) for gulp in read_audio(takes, 2000).gulps()]
    assert [gulp.tolist() for gulp in gulps] == [
        tape[: 2000 * n].reshape(-1, n).tolist() for n in (1, 2)
    ]


def test_a_vdif_frame_that_is_missing_is_a_gap():
    def frame(number):
        words = (1 << 30 | 5, 40 << 24 | number, 3, 1 << 26)
        return struct.pack("<4I", *words) + bytes([0b11100100] * 8)

    Path("x.vdif").write_bytes(b"".join(frame(number) for number in (0, 1, 3, 4)))
    (gulp,) = [
        (np.array(gulp.data), gulp.gaps)
        for gulp in bf.blocks.read_vdif(["x.vdif"], sample_rate=320).gulps()
    ]
    expected = np.tile(np.float32([-3.316505, -1, 1, 3.316505]), (5, 8))
    expected[2] = 0
    assert (gulp[0].reshape(5, 32) == expected).all()
    assert len(gulp[1]) == 1

    with bf.Pipeline() as pipeline:
        bf.blocks.write_vdif(bf.blocks.read_vdif(["x.vdif"], sample_rate=640), filename="y.vdif")
        pipeline.run()
    assert Path("y.vdif").read_bytes()[32:40] == frame(0)[16:]


@pytest.mark.parametrize(("name", "module"), [("psrfits", "fits"), ("fbh5", "hdf5")])
def test_spectra_come_back(optional, name, module):
    optional(module)
    spectra = normal(50, 1, 16)
    axes = {
        "labels": ["time", "pol", "freq"],
        "scales": [[1.7e9, 0.5], None, [1400, -1]],
        "units": ["s", None, "MHz"],
    }
    with bf.Pipeline() as pipeline:
        getattr(bf.blocks, f"write_{name}")(bf.blocks.source(spectra, 7, **axes), filename="x")
        pipeline.run()
    header, frames = collected(getattr(bf.blocks, f"read_{name}")(["x"]))
    assert (frames == spectra).all()
    times, _, band = header["_tensor"]["scales"]
    assert (times, band) == (pytest.approx([1.7e9, 0.5], abs=1e-6), [1400, -1])
