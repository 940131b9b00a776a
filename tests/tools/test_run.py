"""Pipeline files."""

import json
import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from bursts import candidates
from formats import assert_close, random_voltages, read_sigproc, spectra, write_guppi
from live import eventually, running
from packets import chips_stream, noise

DATA = np.arange(60, dtype=np.float32).reshape(20, 3)


@pytest.fixture
def shipped(root):
    return root / "docs/examples/pipelines"


@pytest.fixture(autouse=True)
def _input(_own_folder):
    np.save("in.npy", DATA)


def run(bifrost, text, *arguments):
    Path("p.yaml").write_text(text)
    return bifrost.json("run", "p.yaml", *arguments)


@pytest.mark.parametrize(("products", "pol"), [("stokes_i", "I"), ("stokes", "IQUV")])
def test_the_spectrometer_file(bifrost, shipped, products, pol):
    voltages = random_voltages((12_000, 3, 2))
    write_guppi("scan.0000.raw", voltages, 3000)
    settings = "input=scan.*.raw", "output=a $b #c.fil", "nfft=64", "nint=5", f"products={products}"
    status = bifrost.json(
        "run", shipped / "spectrometer.yaml", *(f"--set={each}" for each in settings)
    )
    header, data = read_sigproc("a $b #c.fil")
    assert_close(data, spectra(voltages / 128, 64, 5, pol))
    assert len({block["thread"] for block in status["blocks"]}) == 2
    bifrost("spectrometer", "scan.0000.raw", "-o", "x.fil", "--nfft", 64, "--nint", 5, "--pol", pol)
    assert header == read_sigproc("x.fil")[0]


def test_the_search_file(bifrost, shipped):
    bifrost(
        "simulate",
        "-o",
        "x.fil",
        "--nchan",
        64,
        "--bandwidth",
        256,
        "--tsamp",
        1e-3,
        "--duration",
        6,
        "--pulse",
        "3:300:0.003:0.05",
    )
    bifrost(
        "run",
        shipped / "search.yaml",
        "--set",
        "input=x.fil",
        "--set",
        "max_dm=500",
        "--set",
        "mask=37",
    )
    (found,) = candidates()
    assert (found["dm"], found["time_s"]) == (
        pytest.approx(300, abs=5),
        pytest.approx(3, abs=0.003),
    )


def test_the_demo_file_passes_its_check(bifrost, shipped):
    assert "add --listen" in bifrost("run", shipped / "demo.yaml", "--check").stdout
    assert os.listdir() == ["in.npy"]


GRAPH = """\
# Every kind of step.
name: graph
threads: 2
memory_limit: 1.5G
variables:
  gain: 2.0
  n: 2
  twice: $(2 * n)
  files: [in.npy]
blocks:
  - read_npy: {filenames: $files, name: raw, sample_rate: 1e3}
  - branch:
      - map:
          code: |
            float scaled = in * gain;
            out = scaled + 1;
          constants: {gain: $gain}
          name: scaled
      - write_npy: {filename: scaled-$n.npy}
  - with:
      name: slow
      fuse: no
      gulp_nframe: 3
      blocks:
        - split_axis: {axis: time, n: $twice, label: on, name: parts}
        - reduce: {axis: on, op: max}
        - write_npy: {filename: "max$$.npy"}
        - reduce: {axis: 1, from: parts, buffer_nbyte: 1MiB}
        - write_npy: {filename: sum.npy}
  - map: {code: out = a - b, inputs: [a, b], from: [scaled, raw]}
  - write_npy: {filename: joined.npy}
"""


def assert_graph_ran(gain=2, n=2):
    assert np.array_equal(np.load(f"scaled-{n}.npy"), DATA * gain + 1)
    assert np.array_equal(np.load("max$.npy").squeeze(), DATA.reshape(-1, 2 * n, 3).max(1))
    assert np.array_equal(np.load("sum.npy").squeeze(), DATA.reshape(-1, 2 * n, 3).sum(1))
    assert np.array_equal(np.load("joined.npy"), DATA * (gain - 1) + 1)


def test_branches_scopes_joins_and_variables(bifrost):
    status = run(bifrost, GRAPH, "--set", "gain=-0.5", "--set", "n=5")
    assert_graph_ran(-0.5, 5)
    blocks = {block["name"]: block for block in status["blocks"]}
    assert (status["name"], blocks["slow/write_npy_1"]["ngulp"]) == ("graph", 1)
    assert [each["block"] for each in blocks["map_0"]["inputs"]] == ["scaled", "raw"]
    assert status["rings"][0]["capacity_nbyte"] >= 1 << 20


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_files_as_people_save_them(bifrost, encoding, line_end):
    Path("p.yaml").write_bytes(GRAPH.replace("\n", line_end).encode(encoding))
    bifrost("run", "p.yaml")
    assert_graph_ran()
    Path("p.yaml").write_bytes(GRAPH.replace("op:", "po:").replace("\n", line_end).encode(encoding))
    assert "line 26: " in bifrost.refuses("run", "p.yaml")


@pytest.mark.parametrize(
    "formula",
    ["2 + 3 * 4", "(2 + 3) * 4", "-7 // 2 + 9", "-7 % 4", "n / 4", "1e1 - n / 8", "2 - -n"],
)
def test_formulas_mean_what_they_do_in_python(bifrost, formula):
    text = "variables: {n: 6}\nblocks: [read_npy: in.npy, quantize: {dtype: f32, scale: $(F)}]"
    status = run(bifrost, text.replace("F", formula))
    assert status["blocks"][1]["live"]["scale"] == eval(formula, {"n": 6})


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("threads", "thread", 3, "did you mean 'threads'?"),
        ("threads: 2", "server: nowhere", 3, "not an address"),
        ("1.5G", "lots", 4, 'expected an integer, but found "lots"'),
        ("2 * n", "2 * nn", 8, "did you mean 'n'?"),
        ("2 * n", "2 * twice", 8, "twice is defined by way of itself"),
        ("2 * n", "2 / 0", 8, "divides by zero"),
        ("$files", "$file", 11, "did you mean 'files'?"),
        ("$files", "${files}", 11, "write $(name)"),
        ("files: [in.npy]", "files:", 11, "give it with --set files="),
        ("[in.npy]", "[absent.npy]", 11, "absent.npy"),
        ("- branch", "- brunch", 12, "did you mean 'branch'?"),
        ("scaled + 1", "scaled + one", 13, "one"),
        ("constants", "constant", 17, "did you mean 'constants'?"),
        ("{gain: $gain}", "{gain: loud}", 17, "expected a number"),
        ("name: scaled", "name: raw", 13, "already is a block called 'raw'"),
        ("fuse: no", "fuse: never", 22, "expected true or false"),
        ("fuse: no", "fuse: no\n      fuse: no", 23, "'fuse' is given twice"),
        ("axis: time", "axis: tme", 25, "did you mean 'time'?"),
        ("n: $twice, ", "", 25, "parameter 'n' is required"),
        ("reduce: {axis: on", "reduse: {axis: on", 26, "did you mean 'reduce'?"),
        ("axis: on", "axis: onn", 26, "did you mean 'on'?"),
        ("op: max", "op:max", 26, "put a blank after the colon"),
        (" {axis: on, op: max}", "\n          axis: on", 27, "indent it further"),
        ("from: parts", "from: part", 28, "no block or view before this line is called 'part'"),
        ("[scaled, raw]", "[scaled, write_npy_0]", 30, "write_npy_0 is a sink"),
        ("{filename: joined.npy}", '"joined.npy\n  - copy', 31, "this quote is never closed"),
        ("sum.npy}", "sum.npy", 29, "a bracket or a brace is never closed"),
        ("a - b", "fmax(a, b)", 30, "put text with a comma in quotes"),
        ("joined.npy", "p.yaml", 31, "it is an input"),
        ("  - write_npy: {filename: joined", "\t- write_npy: {filename: joined", 31, "not tabs"),
        (
            "write_npy: {filename: joined.npy}",
            "search: {path: x, dump: rav}",
            31,
            "did you mean 'raw'?",
        ),
    ],
)
def test_a_mistake_is_reported_with_its_line(bifrost, old, new, line, message):
    assert old in GRAPH
    Path("p.yaml").write_text(GRAPH.replace(old, new, 1))
    error = bifrost.refuses("run", "p.yaml")
    assert error.startswith(f"bifrost: error: p.yaml: line {line}: ")
    assert message in error


def test_two_blocks_cannot_write_one_file(bifrost):
    Path("p.yaml").write_text(
        "blocks: [read_npy: in.npy, write_npy: x.npy, scrunch: 2, write_npy: ./x.npy]"
    )
    for arguments in ([], ["--check"]):
        assert "writes it too" in bifrost.refuses("run", "p.yaml", *arguments)


def test_a_number_may_be_a_sum_and_an_empty_output_is_pointed_out(bifrost):
    Path("p.yaml").write_text(
        "variables: {n: 5}\nblocks: [read_npy: in.npy, accumulate: $n * 2, write_npy: x.npy]"
    )
    bifrost("run", "p.yaml")
    assert np.array_equal(np.load("x.npy"), DATA.reshape(2, 10, 3).sum(1))
    assert "no frame reached write_npy_0" in bifrost("run", "p.yaml", "--set", "n=11").stderr


def test_wrong_settings(bifrost):
    Path("p.yaml").write_text(GRAPH)
    assert "did you mean 'gain'?" in bifrost.refuses("run", "p.yaml", "--set", "gian=1")
    assert "KEY=VALUE" in bifrost.refuses("run", "p.yaml", "--set", "gain", code=2)
    assert "line 8: " in bifrost.refuses("run", "p.yaml", "--set", "n=two")


@pytest.mark.parametrize("step", ["&a {branch: [*a]}", "read_npy: &a [*a]", "read_npy: $v12"])
def test_a_short_file_that_stands_for_an_endless_one_is_refused(bifrost, step):
    variables = "".join(f"  v{i + 1}: [{f'$v{i}, ' * 9}]\n" for i in range(12))
    Path("p.yaml").write_text(f"variables:\n  v0: x\n{variables}blocks:\n  - {step}\n")
    assert "more than" in bifrost.refuses("run", "p.yaml")


def test_a_check_gives_the_headers_and_the_memory_and_leaves_nothing(bifrost):
    os.mkfifo("pipe")
    Path("kept.npy").write_text("as it was")
    text = """
blocks:
  - simulate: {voltages: false, nchan: 32, centre_mhz: 600, frame_nsample: 500, duration_s: 2}
  - dump: {path: dumps, seconds: 20}
  - write_npy: {filename: kept.npy}
  - fold: {outputs: folded, period_s: 0.1, from: simulate_0}
  - clean: {from: simulate_0}
  - search: {path: found, max_dm: 50}
"""
    checked = run(bifrost, text + "  - write_dada: {filename: pipe}\n  - print_header", "--check")
    assert sorted(os.listdir()) == ["in.npy", "kept.npy", "p.yaml", "pipe"]
    assert Path("kept.npy").read_text() == "as it was"
    assert checked["complete"]
    assert checked["headers"]["clean_0"]["_tensor"]["shape"] == [-1, 1, 32]

    needed = run(bifrost, text, "--check")["memory_nbyte"]
    assert "32 from 592.25 MHz, 0.5 MHz apart" in bifrost("run", "p.yaml", "--check").stdout
    assert "memory limit" in bifrost("run", "p.yaml", "--memory-limit", needed - 1, code=1).stderr
    bifrost("run", "p.yaml", "--memory-limit", needed)


@pytest.mark.parametrize(
    "sink",
    [
        "dump: {path: in.npy/x}",
        "search: {path: in.npy/x}",
        "transmit: {format: spead, file: in.npy/x}",
        "write_npy: in.npy/x",
    ],
)
def test_a_check_finds_an_output_that_cannot_be_written(bifrost, sink):
    Path("p.yaml").write_text(f"blocks: [simulate: {{voltages: no}}, clean, {sink}]")
    assert "Not a directory" in bifrost.refuses("run", "p.yaml", "--check")


def test_a_check_takes_no_port_unless_it_is_to_listen(bifrost, build):
    text = """
variables: {port: 0}
blocks: [capture: {format: chips, nsrc: 2, listen: '127.0.0.1:$port'}, unpack]
"""
    with (
        running(build, text, "--check", "--listen", "--json") as live,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        port = int(live.logged(r"listening on [\d.]+:(\d+)")[1])
        assert not bifrost.json("run", "live.yaml", "--check", "--set", f"port={port}")["complete"]
        for packet in chips_stream(noise(40, 2, 2, 32)):
            sender.sendto(packet, ("127.0.0.1", port))
        assert live.process.wait(300) == 0
    # Without root, a notice about the socket's buffer comes first too.
    report = json.loads("{" + live.log.read_text().split("\n{", 1)[1])
    assert report["headers"]["unpack_0"]["_tensor"]["dtype"] == "ci8"


def test_a_plugin_is_found_beside_the_file_and_must_be_of_this_version(bifrost, build):
    Path("site").mkdir()
    library = Path(shutil.copy(build / "examples/libthrottle.so", "site"))
    Path("site/p.yaml").write_text(
        "plugins: libthrottle.so\n"
        "blocks: [read_npy: in.npy, throttle: 0, write_npy: {filename: out.npy}]"
    )
    bifrost("run", "site/p.yaml")
    assert np.array_equal(np.load("out.npy"), DATA)
    assert bifrost.json("blocks", "throttle", "--plugin", library)[0]["parameters"][0]["live"]

    contents, stamp = (
        library.read_bytes(),
        b"built for Bifrost " + bifrost("--version").stdout.split()[1].encode(),
    )
    assert stamp in contents
    for changed, message in [
        (contents.replace(stamp, stamp[:18] + b"9" + stamp[19:]), "it was built for Bifrost 9."),
        (contents.replace(stamp, stamp.upper()), "not built with Bifrost's headers"),
        (b"int main() {}", "not a shared library"),
    ]:
        library.write_bytes(changed)
        error = bifrost.refuses("run", "site/p.yaml")
        assert "line 1: plugins: site/libthrottle.so: " in error
        assert message in error


def test_a_paced_sender_that_is_stopped_does_not_hurry(build, tool):
    text = """
variables: {to: }
blocks:
  - simulate: {nchan: 2, frame_nsample: 1024}
  - quantize: ci8
  - transpose: [time, fine_time, freq, pol]
  - merge_axes: {axis1: time, axis2: fine_time}
  - transmit: {format: spead, to: $to, packet_rate: 0.0001}
"""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        with running(build, text, "--set", f"to=127.0.0.1:{receiver.getsockname()[1]}") as live:
            eventually(
                lambda: any(each["counters"]["packets_sent"] for each in tool("like_bmon").json())
            )
            live.stop()
    assert "the rest of its input is not sent" in live.log.read_text()
    assert "packets_sent 1\n" in live.log.read_text()
