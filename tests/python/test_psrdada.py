"""PSRDADA's buffers, against its own tools."""

import itertools
import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from packets import read_dada
from support import BUILD, LIMIT_S, collected, normal, script

import bifrost as bf

pytestmark = pytest.mark.skipif(
    os.environ["BIFROST_DEVICE"] != "cpu", reason="it has no part on a GPU"
)
TOOLS = Path(
    os.environ.get("PSRHOME") or Path(shutil.which("dada_db") or "/absent/bin/x").parents[1]
)
KEYS = itertools.count(0x1000 + os.getpid() % 0x700 * 0x10, 2)
HEADER = """HDR_VERSION 1.0
HDR_SIZE 4096
UTC_START 2024-03-01-12:00:00
OBS_OFFSET {offset}
TSAMP 2
NBIT 8
NDIM 2
NCHAN 3
NPOL 2
ORDER TPF
FREQ 1400
BW 1.5
"""


def tool(name, key, *words):
    words = [TOOLS / "bin" / name, "-k", key, *map(str, words)]
    environment = os.environ | {"LD_LIBRARY_PATH": str(TOOLS / "lib")}
    subprocess.run(words, check=True, capture_output=True, timeout=LIMIT_S, env=environment)


@pytest.fixture
def key():
    """Of a buffer with four blocks of 4000 bytes."""
    if not any(BUILD.glob("lib/bifrost-*/psrdada.so")) or not (TOOLS / "bin/dada_db").exists():
        pytest.skip("PSRDADA is not installed, or PSRHOME did not name its prefix for the build")
    name = f"{next(KEYS):x}"
    tool("dada_db", name, "-b", 4000, "-n", 4)
    yield name
    if any(
        line.split()[0] == str(int(name, 16))
        for line in Path("/proc/sysvipc/shm").read_text().splitlines()
    ):
        tool("dada_db", name, "-d")


def foreign_file(nframe, offset=0):
    parts = np.random.default_rng(nframe).integers(-128, 128, (nframe, 2, 3, 2), np.int8)
    Path("in.dada").write_bytes(
        HEADER.format(offset=offset).encode().ljust(4096, b"\0") + parts.tobytes()
    )
    return parts


def beside(function, *arguments):
    (thread := threading.Thread(target=function, args=arguments)).start()
    return thread


def spectra(values):
    scales, units = [[1.7e9, 0.001], [60, 0.5]], ["s", "MHz"]
    return bf.blocks.source(
        values, 70, labels=["time", "freq"], scales=scales, units=units, header={"mine": [1]}
    )


def test_without_the_library_or_with_a_wrong_key_it_says_so():
    with pytest.raises(bf.Error, match="buffer_key is 'zebra'"):
        bf.blocks.read_psrdada_buffer("zebra")
    is_built = any(BUILD.glob("lib/bifrost-*/psrdada.so"))
    with pytest.raises(
        bf.Error, match="make it with dada_db -k f00d" if is_built else "set PSRHOME"
    ):
        collected(bf.blocks.read_psrdada_buffer(0xF00D))


@pytest.mark.parametrize("nframe", [1000, 2345])
def test_it_reads_what_dada_diskdb_writes(key, nframe):
    parts = foreign_file(nframe, offset=1200)
    writer = beside(tool, "dada_diskdb", key, "-s", "-f", "in.dada")
    header, samples = collected(bf.blocks.read_psrdada_buffer(key, gulp_nframe=111, single=True))
    writer.join()
    assert (samples.view(np.int8).reshape(-1, 3, 2, 2) == parts.swapaxes(1, 2)).all()
    assert header["_tensor"]["scales"][:2] == [[1709294400.0002, 2e-6], [1399.5, 0.5]]


def test_a_callback_may_read_the_keys(key):
    parts = foreign_file(500)
    tool("dada_diskdb", key, "-s", "-f", "in.dada")

    def header_of(keys):
        return {"_tensor": {"dtype": "i8", "shape": [-1, 4 * int(keys["NCHAN"])]}}

    stream = bf.blocks.psrdada.read_psrdada_buffer(int(key, 16), header_of, 64, "cuda", True)
    assert (collected(stream)[1] == parts.reshape(500, 12)).all()


@pytest.mark.parametrize("nframe", [1000, 1234])
def test_dada_dbdisk_reads_what_it_writes(key, nframe):
    values = normal(nframe, 5)
    reader = beside(tool, "dada_dbdisk", key, "-s", "-D", ".")
    bf.blocks.write_psrdada_buffer(spectra(values), key).pipeline.run()
    reader.join()
    (file,) = Path().glob("*.dada")
    keys, data = read_dada(file)
    assert (data, keys["NCHAN"], keys["UTC_START"]) == (
        values.tobytes(),
        "5",
        "2023-11-14-22:13:20",
    )


def test_many_sequences_cross_whole_until_the_buffer_is_destroyed(key):
    lengths = [300, 0, 200, 1, *range(400, 412)]
    source = f"""
        for length in {lengths}:
            with bf.Pipeline() as pipeline:
                values = np.arange(5 * length, dtype="f").reshape(length, 5)
                stream = bf.blocks.source(values, 70, header={{"name": str(length), "mine": [1]}})
                bf.blocks.write_psrdada_buffer(stream, "{key}")
                pipeline.run()
    """
    seen = {}
    with script(source) as writer:
        for gulp in bf.blocks.read_psrdada_buffer(key).gulps():
            assert gulp.header["mine"] == [1]
            seen[gulp.header["name"]] = gulp.data.ravel().tolist()
            if gulp.header["name"] == "411":
                assert writer.wait(LIMIT_S) == 0
                tool("dada_db", key, "-d")
    assert seen == {str(length): list(range(5 * length)) for length in lengths if length}


ENDLESS = """
    stream = bf.blocks.source(lambda: np.ones((100, 5), "f"), 100)
    pipeline = bf.blocks.write_psrdada_buffer(stream, "KEY").pipeline
    pipeline.shutdown_on_signals()
    pipeline.run()
"""


def test_a_writer_that_is_killed_ends_its_reader_with_an_error(key):
    with script(ENDLESS.replace("KEY", key)) as writer:
        gulps = bf.blocks.read_psrdada_buffer(key, gulp_nframe=50).gulps()
        next(gulps)
        with bf.Pipeline(), pytest.raises(bf.Error, match="all of its 1 readers"):
            collected(bf.blocks.read_psrdada_buffer(key))
        with bf.Pipeline() as second, pytest.raises(bf.Error, match="a writer already"):
            bf.blocks.write_psrdada_buffer(spectra(normal(3, 5)), key), second.run()
        writer.kill()
        with pytest.raises(bf.Error, match="its writer died within a transfer"):
            list(gulps)


def test_so_does_one_that_dies_within_its_first_block(key):
    source = f"""
        import os

        def once():
            yield np.ones((100, 5), "f")
            while sink.status()["frames_in"] == 0:
                time.sleep(0.01)
            os.kill(os.getpid(), 9)

        sink = bf.blocks.write_psrdada_buffer(bf.blocks.source(once(), 100), "{key}")
        sink.pipeline.run()
    """
    with script(source) as writer:
        with pytest.raises(bf.Error, match="its writer died within a transfer"):
            collected(bf.blocks.read_psrdada_buffer(key))
        assert writer.wait(LIMIT_S) == -signal.SIGKILL


def test_neither_side_waits_for_ever_and_a_half_read_transfer_is_skipped(key):
    with script(ENDLESS.replace("KEY", key)) as writer:
        gulps = bf.blocks.read_psrdada_buffer(key, gulp_nframe=50).gulps()
        next(gulps)
        gulps.close()
        writer.send_signal(signal.SIGTERM)
        errors = writer.communicate(timeout=LIMIT_S)[1]
    assert writer.returncode == 0 or "it is full and nobody reads it" in errors
    values = normal(100, 5)
    with bf.Pipeline() as pipeline:
        bf.blocks.write_psrdada_buffer(spectra(values), key)
    sender = beside(pipeline.run)
    with bf.Pipeline():
        assert (collected(bf.blocks.read_psrdada_buffer(key, single=True))[1] == values).all()
    sender.join()
