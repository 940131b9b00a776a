"""PRODML as h5py writes it, and TDMS as npTDMS does."""

import struct
from pathlib import Path

import h5py
import nptdms
import numpy as np
import pytest
from fibre import NOISE_LOG, START, assert_near, noise_log, saved, table_of, write_system


def noise(ntime, nlocus=5, dtype=np.int16):
    return (900 * np.random.default_rng(ntime).normal(size=(ntime, nlocus))).astype(dtype)


def write_prodml(name, samples, start_s=START, transposed=False, facts=(), **storage):
    with h5py.File(name, "w") as file:
        raw = file.create_group("Acquisition/Raw[0]")
        file["Acquisition"].attrs.update(
            {
                "SpatialSamplingInterval": 2.0,
                "StartLocusIndex": -1,
                "PulseRate": 4000,
                **dict(facts),
            }
        )
        raw.attrs["OutputDataRate"] = 200.0
        data = raw.create_dataset("RawData", data=samples.T if transposed else samples, **storage)
        data.attrs["Dimensions"] = ["locus", "time"] if transposed else np.bytes_(["time", "locus"])
        raw["RawDataTime"] = int(start_s * 1e6) + 5000 * np.arange(len(samples))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("<i2", {}),
        (">f4", {"transposed": True}),
        ("<f8", {"transposed": True}),
        ("<i4", {"chunks": (64, 2), "compression": "gzip"}),
    ],
)
def test_prodml_in_any_layout(bifrost, dtype, options):
    samples = noise(400, dtype=dtype)
    write_prodml("a.h5", samples, **options)
    assert (bifrost.samples_of("a.h5") == samples).all()
    info = bifrost.json("info", "a.h5")
    assert (info["format"], info["tsamp_s"], info["first_locus_m"]) == ("prodml", 0.005, -2)
    bifrost("das", write_system([saved("raw")], in_directory="a.h5"))
    assert (np.load(f"out/raw/{START + 1}.npy") == samples[200:].T).all()


def test_depths_come_from_a_calibration_or_in_feet(bifrost):
    write_prodml("feet.h5", noise(200), facts={"SpatialSamplingIntervalUnit": "ft"})
    assert bifrost.json("info", "feet.h5")["locus_step_m"] == pytest.approx(0.6096)
    write_prodml("a.h5", noise(200))
    with h5py.File("a.h5", "a") as file:
        points = np.array([(0, 100, 0), (2, 104, 0), (3, 105, 0)], "i8,f8,f8")
        file["Acquisition/FacilityCalibration[0]/Calibration[0]/LocusDepthPoint"] = points
    bifrost("das", write_system(NOISE_LOG, in_directory="a.h5"))
    assert table_of(f"out/fbe/{START}.fbe")[:, 0].tolist() == [98, 100, 102, 104, 105]


def test_no_sample_of_a_run_of_files_is_lost(bifrost):
    system = write_system([saved("raw")], prf=1000)
    samples = noise(600)
    write_prodml("in/a.h5", samples[:300], START)
    write_prodml("in/b.h5", samples[300:], START + 1.5)
    assert "200 Hz is used in place of prf" in bifrost("das", system).stderr
    names = [START, f"short/{START + 1}", f"{START + 1}.500000", f"short/{START + 2}.500000"]
    assert (np.hstack([np.load(f"out/raw/{name}.npy") for name in names]) == samples.T).all()
    assert len(np.load("out/raw/time.npy")) == 200
    write_prodml("in/c.h5", samples[:200], START)
    assert "in/a.h5 has that time too" in bifrost("das", system, code=1).stderr


def test_chunks_that_start_within_one_second_are_both_kept(bifrost):
    system = write_system(NOISE_LOG)
    write_prodml("in/a.h5", noise(200), START)
    write_prodml("in/b.h5", noise(200), START + 0.9921875)
    assert bifrost.json("das", system)["processed"] == 2
    assert Path(f"out/fbe/{START}.fbe").exists()
    assert "22:13:20.992187+00:00" in Path(f"out/fbe/{START}.992187.fbe").read_text()


def test_the_end_of_a_recording_is_replaced_as_that_grows(bifrost):
    system, samples = write_system([saved("raw")]), noise(400)
    for count in (250, 300):
        write_prodml("in/a.h5", samples[:count])
        bifrost("das", system)
        assert (np.load(f"out/raw/short/{START + 1}.npy") == samples[200:count].T).all()
    write_prodml("in/a.h5", samples)
    bifrost("das", system)
    assert not Path(f"out/raw/short/{START + 1}.npy").exists()
    assert (np.load(f"out/raw/{START + 1}.npy") == samples[200:].T).all()


def test_an_end_too_short_for_a_band_is_left_out_aloud(bifrost):
    system = write_system(NOISE_LOG)
    write_prodml("in/a.h5", noise(202))
    assert "in/a.h5: its last 2 samples are left out: node 3" in bifrost("das", system).stderr
    assert [each.name for each in Path("out/fbe").iterdir()] == [f"{START}.fbe"]


def test_damage_within_a_file_costs_only_its_chunk(bifrost):
    samples = noise(600)
    write_prodml("a.h5", samples, chunks=(200, 5), compression="gzip", fletcher32=True)
    with h5py.File("a.h5") as file:
        place = file["Acquisition/Raw[0]/RawData"].id.get_chunk_info(1).byte_offset
    with open("a.h5", "r+b") as file:
        file.seek(place + 50)
        file.write(bytes(40))
    result = bifrost("das", write_system(NOISE_LOG, in_directory="a.h5"), code=1)
    assert f"chunk {START + 1}: a.h5" in result.stderr
    assert sorted(each.stem for each in Path("out/fbe").iterdir()) == [str(START), str(START + 2)]
    assert_near(table_of(f"out/fbe/{START + 2}.fbe")[:, 1:], noise_log(samples[400:].T), 1e-5)


def test_prodml_that_would_be_mislabelled_is_refused(bifrost):
    write_prodml("a.h5", noise(200), facts={"NumberOfLoci": 6})
    assert "NumberOfLoci is 6, but its RawData has 5" in bifrost.refuses("info", "a.h5")
    write_prodml("a.h5", noise(200))
    with h5py.File("a.h5", "a") as file:
        file["Acquisition/Raw[0]/RawDataTime"][120:] += 15_000
    assert "its sample 120 is stamped 0.015 s from" in bifrost.refuses("info", "a.h5")


def write_tdms(name, *segments, names=None):
    stamp = np.datetime64(START, "s") + np.timedelta64(250_000, "us")
    facts = {
        "wf_increment": 0.005,
        "wf_start_time": stamp - np.timedelta64(2, "s"),
        "wf_start_offset": 2.0,
    }
    with nptdms.TdmsWriter(name) as writer:
        writer.write_segment(
            [nptdms.RootObject({"SpatialResolution[m]": 0.5, "Note": "x", "On": True})]
        )
        for samples in segments:
            both = zip(names or range(samples.shape[1]), samples.T, strict=True)
            writer.write_segment(
                [nptdms.ChannelObject("It's", str(i), each, facts) for i, each in both]
            )
            facts["wf_start_time"] += np.timedelta64(5 * len(samples), "ms")


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.float64])
def test_tdms_in_segments(bifrost, dtype):
    samples = noise(400, 12, dtype)
    write_tdms("a.tdms", samples[:7], samples[7:300], samples[300:])
    assert (bifrost.samples_of("a.tdms") == samples).all()
    info = bifrost.json("info", "a.tdms")
    assert (info["start_utc"][:23], info["tsamp_s"], info["locus_step_m"]) == (
        "2023-11-14T22:13:20.250",
        0.005,
        0.5,
    )
    bifrost("das", write_system([saved("raw")], in_directory="a.tdms"))
    assert (np.load(f"out/raw/{START + 1}.250000.npy") == samples[200:].T).all()
    Path("a.tdms").write_bytes(Path("a.tdms").read_bytes()[:-3])
    assert "a.tdms: the file is cut short, and" in bifrost("das", "system.json", code=1).stderr
    assert (bifrost.samples_of("a.tdms", says="cut short after 300") == samples[:300]).all()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("interleaved", [False, True])
def test_tdms_whose_segments_repeat_their_layout(bifrost, order, interleaved):
    """npTDMS reads these forms, but does not write them."""
    samples = noise(50, 3).astype(f"{order}i2")

    def segment(flags, metadata, part):
        data = part.tobytes() if interleaved else part.reshape(-1, 10, 3).swapaxes(1, 2).tobytes()
        flags |= 8 | 32 * interleaved | 64 * (order == ">")
        sizes = struct.pack(f"{order}IQQ", 4713, len(metadata) + len(data), len(metadata))
        return b"TDSm" + struct.pack("<I", flags) + sizes + metadata + data

    def objects(index):
        paths = (struct.pack(f"{order}I", 8) + f"/'g'/'{i}'".encode() for i in range(3))
        return struct.pack(f"{order}I", 3) + b"".join(path + index + bytes(4) for path in paths)

    first = segment(6, objects(struct.pack(f"{order}IIIQ", 20, 2, 1, 10)), samples[:30])
    Path("a.tdms").write_bytes(
        first + segment(0, b"", samples[30:40]) + segment(2, objects(bytes(4)), samples[40:])
    )
    assert (nptdms.TdmsFile.read("a.tdms")["g"]["2"][:] == samples[:, 2]).all()
    assert (bifrost.samples_of("a.tdms") == samples).all()


def test_tdms_that_is_no_array_is_refused(bifrost):
    write_tdms("a.tdms", noise(9), noise(9, 4))
    assert "do not all have the same channels" in bifrost.refuses("info", "a.tdms")
    write_tdms("a.tdms", noise(9, 3), names=[1, 10, 2])
    assert "'10' comes before" in bifrost.refuses("info", "a.tdms")
    write_tdms("a.tdms", np.array([["a", "b"]]))
    assert "does not hold plain real numbers" in bifrost.refuses("info", "a.tdms")
