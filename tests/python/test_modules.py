"""The small modules, and the ways in which programs import."""

import io
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from formats import read_sigproc, write_sigproc
from packets import noise

import bifrost as bf
from bifrost import sigproc2


def test_the_originals_import_idioms():
    from bifrost.blocks.copy import CopyBlock, copy
    from bifrost.blocks.sigproc import read_sigproc

    import bifrost.ndarray as BFArray  # noqa: N812
    import bifrost.quantize
    from bifrost import telemetry
    from bifrost.libbifrost import _bf
    from bifrost.libbifrost_generated import BF_CUDA_ENABLED
    from bifrost.memory import memcpy, memset
    from bifrost.quantize import quantize

    assert BFArray is bf.ndarray
    assert quantize is bifrost.quantize is bf.quantize.quantize
    assert (copy, CopyBlock, read_sigproc) == (
        bf.blocks.copy,
        bf.blocks.CopyBlock,
        bf.blocks.read_sigproc,
    )
    assert memcpy(bf.empty(2, "u8"), memset(bf.empty(2, "u8"), 3)).tolist() == [3, 3]
    assert (_bf.BF_CAPTURE_NO_DATA, bf.core.status_string(0)) == (4, "BF_STATUS_SUCCESS")
    assert bf.core.cuda_enabled() == BF_CUDA_ENABLED == (os.environ["BIFROST_DEVICE"] == "cuda")
    assert telemetry.track_module() is telemetry.track_script() is None
    with pytest.raises(ImportError, match="legacy layer"):
        import bifrost.block
    with pytest.raises(ImportError, match="RDMA"):
        from bifrost import rdma  # noqa: F401


def test_spaces_are_reached_as_the_table_says():
    spaces = ["system", "cuda", "cuda_host", "cuda_managed"]
    assert [bf.memory.space_accessible(space, ["system"]) for space in spaces] == [1, 0, 1, 1]
    assert [bf.memory.space_accessible(space, ["cuda"]) for space in spaces] == [0, 1, 0, 1]
    assert bf.memory.space_accessible("cuda", "any")


def test_units():
    assert bf.units.convert_units(1500, "MHz", "GHz") == 1.5
    assert bf.units.convert_units(2, "1/µs", "kHz") == 2000
    assert [bf.units.transform_units(each, -1) for each in ("s", "MHz", "us", "1/s")] == [
        "1/s",
        "1/MHz",
        "1/µs",
        "s",
    ]
    with pytest.raises(ValueError, match="MHz"):
        bf.units.convert_units(1, "MHz", "m")


def test_affinity_binds_only_the_calling_thread():
    cores = sorted(os.sched_getaffinity(0))

    def bind():
        bf.affinity.set_openmp_cores(cores[::-1])
        bound = os.sched_getaffinity(0), bf.affinity.get_core()
        assert (bf.quantize(bf.ndarray(np.ones(1 << 20)), bf.empty(1 << 20, "i8")) == 1).all()
        bf.affinity.set_core(-1)
        return *bound, sorted(os.sched_getaffinity(0))

    with ThreadPoolExecutor() as pool:
        assert pool.submit(bind).result() == ({cores[-1]}, cores[-1], cores)
    with pytest.raises(bf.Error, match="core 9999"):
        bf.affinity.set_core(9999)


def test_process_logs_reach_the_monitors(build):
    logs = [bf.proclog.ProcLog("Beam/perf"), bf.proclog.ProcLog("Beam/perf")]
    values = {
        "acquire_time": 0.25,
        "reserve_time": -1,
        "process_time": np.float32(0.75),
        "note": "a: b_1",
    }
    logs[0].update(values)
    logs[1].update("count : 3\n")
    loaded = bf.proclog.load_by_pid(os.getpid())
    assert (loaded["Beam"], loaded["Beam_2"]) == ({"perf": values}, {"perf": {"count": 3}})
    assert "Beam" in subprocess.check_output(
        [build / "bin/pipeline2dot", str(os.getpid())], text=True
    )
    del logs[1]
    assert "Beam_2" not in bf.proclog.load_by_pid(os.getpid())
    with pytest.raises(bf.Error, match="BLOCK/LOG"):
        bf.proclog.ProcLog("plain")


@pytest.mark.parametrize("nbits", [2, 8, 32])
def test_sigproc_files(nbits):
    values = noise(20, 2, 8) % 4
    write_sigproc("x.fil", values, nbits, source_name="B0329", telescope_id=4)
    with sigproc2.SigprocFile("x.fil") as file:
        assert (file.header["source_name"], sigproc2.id2telescope(file["telescope_id"])) == (
            "B0329",
            "Parkes",
        )
        assert (file.nframe(), file.frame_shape, file.duration(), file.cfreq()) == (
            20,
            (2, 8),
            0.02,
            1498.25,
        )
        assert (file.read(3) == values[:3]).all()
        assert (file.read(5, 8) == values[5:8]).all()
        file.seek(2 * file.frame_nbyte, os.SEEK_CUR)
        assert (file.read(99) == values[10:]).all()
        assert len(file.read()) == 0
    header = io.BytesIO()
    sigproc2.write_header(file.header, header)
    Path("y.fil").write_bytes(header.getvalue() + Path("x.fil").read_bytes()[file.header_size :])
    assert read_sigproc("y.fil")[0] == read_sigproc("x.fil")[0]
    Path("z.fil").write_text("text")
    with pytest.raises(bf.Error, match=r"z\.fil: it is not a SIGPROC file"):
        sigproc2.SigprocFile("z.fil")
