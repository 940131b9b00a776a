"""Input past each limit in docs/limits.md is refused by name, within caps on memory and time."""

import json
import resource
import struct
from pathlib import Path

import numpy as np
import pytest
from formats import guppi_blocks, random_voltages, write_guppi, write_sigproc

pytestmark = pytest.mark.unsanitized

MIB = 1 << 20
MOST_MEMORY = 512 * MIB
MOST_CPU_SECONDS = 20
CHECK = ["run", "job.yaml", "--check", "--threads", 1]
SKY = "  - simulate: {nchan: 2, duration_s: 0.001, frame_nsample: 16}\n"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    resource.setrlimit(resource.RLIMIT_STACK, (8 * MIB, 8 * MIB))


def refusal(bifrost, *arguments):
    (line,) = bifrost(*arguments, code=1, preexec_fn=capped).stderr.splitlines()
    assert len(line) < 1000, line[:1000]
    return line


def write(name, start, nbyte=None):
    """Zeros, which take no room on the disk, make it that long."""
    with open(name, "wb") as file:
        file.write(start.encode() if isinstance(start, str) else start)
        file.truncate(nbyte)


def pipeline(steps, head=""):
    write("job.yaml", f"{head}blocks:\n{SKY}{steps}")


def aliases(depth):
    lines = [f"  v{i + 1}: &v{i + 1} [{', '.join([f'*v{i}'] * 9)}]\n" for i in range(depth)]
    return "variables:\n  v0: &v0 1\n" + "".join(lines)


def doubled_texts(depth):
    lines = [f"  v{i + 1}: $v{i}$v{i}\n" for i in range(depth)]
    return f"variables:\n  v0: {'x' * 1000}\n" + "".join(lines)


PIPELINES = {
    "size": (lambda: write("job.yaml", "blocks: []\n", 1 << 40), "a YAML file may have 1.0 MiB"),
    "brackets": (lambda: write("job.yaml", "blocks: " + "[" * (MIB - 9)), "nested"),
    "dashes": (lambda: write("job.yaml", "blocks:\n" + "- " * (MIB // 2 - 9)), "nested"),
    "documents": (lambda: write("job.yaml", "--- a\n" * (MIB // 6)), "a second document"),
    "entries": (lambda: write("job.yaml", "blocks: [" + "0," * (MIB // 2 - 9) + "]"), "no block"),
    "keys": (
        lambda: write("job.yaml", "".join(f"k{i}: 1\n" for i in range(40_000))),
        "there is no key 'k0'",
    ),
    "word": (lambda: pipeline(f"  - {'x' * (MIB // 2)}\n"), "there is no block or view"),
    "steps": (lambda: pipeline("  - copy\n" * 1000), "1000 steps"),
    "branches": (
        lambda: pipeline("  - branch: " + "[branch: " * 32 + "[copy]" + "]" * 32),
        "nested more than 32 deep",
    ),
    "cycle": (lambda: write("job.yaml", "blocks: &all [branch: *all]"), "nested more than 32"),
    "aliases": (lambda: pipeline("  - fir: {coeffs: *v20}", aliases(20)), "1000000 values"),
    "texts": (lambda: pipeline("  - write_npy: $v25", doubled_texts(25)), "a text may have"),
    "formula": (lambda: pipeline(f"  - accumulate: $({'(' * 9999}1{')' * 9999})"), "200 parts"),
    "axes": (lambda: pipeline("  - add_axis: {axis: 1}\n" * 5 + "  - copy\n"), "8 axes"),
    "readers": (lambda: pipeline("  - print_header\n" * 65), "64 readers"),
    "gulp": (lambda: pipeline("  - copy: {gulp_nframe: 1e12, fuse: no}\n"), "memory"),
    "token": (
        lambda: pipeline("", "server: {listen: 0, token_file: /dev/zero}\n"),
        "is too long for a token",
    ),
}


@pytest.mark.parametrize("case", PIPELINES)
def test_a_pipeline_file(bifrost, case):
    make, cause = PIPELINES[case]
    make()
    assert cause in refusal(bifrost, *CHECK)


def test_a_plugin(bifrost):
    write("huge.so", b"\x7fELF", 1 << 40)
    assert "a plug-in may have 1.0 GiB" in refusal(bifrost, "blocks", "--plugin", "huge.so")


TABLES = {
    "size": (lambda: write("table", "1\n", 1 << 40), "may have 64.0 MiB"),
    "rows": (lambda: write("table", "1\n" * (30 * MIB)), "entries"),
    "columns": (lambda: write("table", "1," * (30 * MIB)), "entries"),
    "comments": (lambda: write("table", "#a\n" * (20 * MIB)), "entries"),
    "signs": (lambda: write("table", "1" + "+1" * (4 * MIB) + "j"), "is not a number"),
    "marks": (lambda: write("table", "1,1\n1,x" + "%" * (8 * MIB)), "is not a number"),
    "npy": (
        lambda: np.lib.format.open_memmap("table", "w+", np.int8, (1 << 40,)),
        "an array parameter may have",
    ),
}


@pytest.mark.parametrize("case", TABLES)
def test_an_array_parameter(bifrost, case):
    make, cause = TABLES[case]
    make()
    pipeline("  - fir: {coeffs: table}\n")
    assert cause in refusal(bifrost, *CHECK)


def test_polycos(bifrost):
    write_sigproc("in.fil", np.ones((64, 1, 8)))
    write("polyco.dat", "B0329+54", 1 << 40)
    assert "may have 64.0 MiB" in refusal(
        bifrost, "fold", "in.fil", "-o", "x", "--polyco", "polyco.dat"
    )


def graph_of(nnode):
    nodes = [{"name": "abs", "in_uid": uid} for uid in range(nnode)]
    return json.dumps({"command_list": nodes})


GRAPHS = {
    "size": (lambda: write("graph.json", "{", 1 << 40), "may have 16.0 MiB"),
    "lists": (lambda: write("graph.json", "[" * 16 * MIB), "nested more than 64 deep"),
    "objects": (lambda: write("graph.json", '{"":' * 4 * MIB), "nested more than 64 deep"),
    "values": (lambda: write("graph.json", "[" + "0," * (8 * MIB - 2) + "0]"), "values"),
    "text": (lambda: write("graph.json", '{"' + "x" * (15 * MIB)), "not valid JSON"),
    "nodes": (lambda: write("graph.json", graph_of(1001)), "may have 1000"),
}


@pytest.mark.parametrize("case", GRAPHS)
def test_a_graph(bifrost, case):
    make, cause = GRAPHS[case]
    make()
    write("system.json", '{"in_directory": ".", "out_directory": "out", "config": "graph.json"}')
    assert cause in refusal(bifrost, "das", "system.json")


def sigproc_start(*pieces):
    return b"".join(struct.pack("<i", len(piece)) + piece for piece in (b"HEADER_START", *pieces))


def guppi_block(**cards):
    return guppi_blocks(random_voltages((8, 2, 2)), 8, **cards)[0]


HEADERS = {
    "guppi cards": (lambda: b"BACKEND = 'GUPPI'".ljust(80) * 2561, "has no END"),
    "guppi channels": (lambda: guppi_block(OBSNCHAN=(1 << 24) + 1), "OBSNCHAN"),
    "sigproc text": (lambda: sigproc_start(b"source_name", b"x" * 4097), "damaged"),
    "sigproc header": (
        lambda: sigproc_start() + (b"\x08\0\0\0fchannel" + bytes(8)) * (2 * MIB),
        "no end in its first 32.0 MiB",
    ),
    "dada header": (
        lambda: b"HEADER DADA\nHDR_VERSION 1.0\nHDR_SIZE 4000000000\n",
        "may have 16.0 MiB",
    ),
    "npy header": (lambda: b"\x93NUMPY\x02\0\xff\xff\xff\xff{", "header"),
    "tdms metadata": (
        lambda: b"TDSm" + struct.pack("<IIQQ", 14, 4713, 1 << 39, 1 << 38),
        "metadata",
    ),
}


@pytest.mark.parametrize("case", HEADERS)
def test_a_header(bifrost, case):
    start, cause = HEADERS[case]
    write("huge", start(), 1 << 40)
    assert cause in refusal(bifrost, "info", "huge")


def test_the_header_of_a_serialized_stream(bifrost):
    write("huge.bf.json", '{"_tensor": ', 1 << 40)
    assert "may have 16.0 MiB" in refusal(bifrost, "info", "huge.bf.json")


def test_a_list_of_gaps(bifrost):
    bifrost("simulate", "-o", "x.dada", "--duration", 0.001)
    write("x.dada.gaps.csv", "first_time", 1 << 40)
    assert "a line may have" in refusal(bifrost, "info", "x.dada")


def test_a_transform_that_needs_more_than_the_host_has(bifrost):
    write_guppi("in.raw", random_voltages((64, 2, 2)), 32)
    arguments = "spectrometer", "in.raw", "-o", "x.fil", "--nint", 1, "--nfft", 1 << 40
    assert "too few for one spectrum" in refusal(bifrost, *arguments)


def test_more_threads_than_the_host_allows(bifrost):
    pipeline("  - copy: {fuse: no}\n" * 300)
    assert "cannot start more than" in refusal(bifrost, "run", "job.yaml", "--threads", 1)
    assert "cannot start more than" in refusal(bifrost, "run", "job.yaml", "--threads", 4096)


def test_a_gulp_crosses_to_another_rank_with_any_number_of_gaps(bifrost):
    np.save("in.npy", np.ones((400_000, 2, 1, 2), np.int8))
    bifrost("convert", "in.npy", "-o", "in.bf", "--sample-rate", 1000)
    labels = json.loads(Path("in.bf.json").read_text())["_tensor"]["labels"]
    title = "".join(f"first_{label},count_{label}," for label in labels) + "missing\n"
    rows = "".join(f"{first},1,0,2,0,1,0,2,1\n" for first in range(0, 400_000, 4))
    write("in.bf.json.gaps.csv", title + rows)
    source = "deserialize: {filenames: in.bf, gulp_nframe: 400000}, send: a"
    sink = "receive: a, write_npy: x.npy"
    write("job.yaml", f"blocks: [with: {{ranks: 0, blocks: [{source}]}},")
    with open("job.yaml", "a") as file:
        file.write(f" with: {{ranks: 1, blocks: [{sink}]}}]")
    bifrost("run", "job.yaml", "--ranks", 2)
    assert Path("x.npy.gaps.csv").read_text() == title + rows


def test_what_is_just_within_the_limits_is_taken(bifrost):
    pipeline("  - copy\n" * 998 + "  - write_npy: x.npy\n")
    bifrost("run", "job.yaml", "--threads", 1, preexec_fn=capped)
    assert np.load("x.npy").any()

    write("table", "0.5\n" * 2 * MIB)
    pipeline("  - fir: {coeffs: table}\n")
    bifrost(*CHECK, preexec_fn=capped)


def guppi_files(samples):
    for number, block in enumerate(guppi_blocks(samples, 8)):
        write(f"scan.{number:04}.raw", block)
    return sorted(Path().glob("scan.*"))


def npy_files(samples):
    for number, part in enumerate(samples.astype(np.complex64).reshape(-1, 8, 2, 2)):
        np.save(f"scan.{number:04}.npy", part)
    return sorted(Path().glob("scan.*"))


def serialized_files(samples):
    write("scan.bf.json", json.dumps({"_tensor": {"dtype": "cf32", "shape": [-1, 2, 2]}}))
    for first in range(0, len(samples), 8):
        samples[first : first + 8].astype(np.complex64).tofile(f"scan.bf.{first:012}.dat")
    return ["scan.bf"]


@pytest.mark.parametrize("fusion", [[], ["--no-fuse"]])
@pytest.mark.parametrize("split", [guppi_files, npy_files, serialized_files])
def test_more_files_than_descriptors_make_one_stream(bifrost, split, fusion):
    voltages = random_voltages((1000 * 8, 2, 2))
    bifrost("convert", *split(voltages), "-o", "x.npy", *fusion, preexec_fn=capped)
    assert (np.load("x.npy") == voltages).all()


@pytest.mark.long
def test_ten_times_the_input_takes_the_same_memory(bifrost):
    rows = bifrost.json("bench", "--only", "scaling", "--rounds", 1)
    peaks = [(row["baseline"], row["ours"]) for row in rows if row["unit"] == "MB"]
    assert len(peaks) == 8
    assert all(0 < large < 1.25 * small + 16 for small, large in peaks), rows
