"""Arrays of antennas, through the command."""

import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from formats import assert_close, read_sigproc

TABLES = {
    "blanks": "0 0 0\n10.5 -3 1\n-7 12.25 0.5\n",
    "aligned": "   0.0\t\t0.0  0.0 \n  10.5\t-3.0  1.0\n  -7.0\t12.25\t\t0.5",
    "title": "name,east,north,up\nA,0,0,0\nB,10.5,-3,1\nC,-7,12.25,0.5\n",
    "reordered": "Up (cm), x_error, Y [m], X [m]\n0,9,0,0\n100,9,-3,10.5\n50,9,12.25,-7\n",
    "units apart": "ID east (km) north (m) up (m)\n1 0 0 0\n2 0.0105 -3 1\n3 -7e-3 12.25 .5\n",
    "units below": "ant;x;y;z\n;cm;m;m\n1;0;0;0\n2;1050;-3;1\n3;-700;12.25;0.5\n",
    "commented title": "# In 2024, x and y by tape\n# z y x\n0 0 0\n1 -3 10.5\n0.5 12.25 -7\n",
    "comments": "Ours\n\n// 3\n0,0,0 # middle\n\n% gone: 1,2,3\n10.5,-3,1#new\n-7,12.25,0.5\n\n",
    "titles for numbers": "# columns: north east up\nA 0 0 0\nB -3 10.5 1\nC 12.25 -7 0.5\n",
    "numbered": "1,0,0,0\n2,10.5,-3,1\n3,-7,12.25,0.5\n",
    "names with blanks": "Ant 1\t0\t0\t0\nAnt 2\t10.5\t-3\t1\nAnt 3\t-7\t12.25\t0.5\n",
    "quoted": 'name,"x",y,z\n"A, 1","0","0","0"\n"B ""2""","10,5","-3","1"\n"C #3",-7,12.25,0.5\n',
    "spreadsheet": "\ufeffsep=;\r\nE;N;U;\r\n0;0;0;\r\n10,5;-3;1;\r\n\u22127;12,25;0,5;\r\n;;;\r\n",
    "decimal commas": "0,0 0,0 0,0\r10,5 -3,0 1,0\r-7,0 12,25 0,5\r",
    "markdown": "| id | x | y | z |\n|-|-|-|-|\n|a|0|0|0|\n|b|10.5|-3|1|\n|c|-7|12.25|.5|\n",
    "pandas": ",x,y,z\n0,0,0,0\n1,10.5,-3,1\n2,-7,12.25,0.5\n",
    "utf-16": "x\ty\tz\r\n0\t0\t0\r\n10.5\t-3\t1\r\n-7\t12.25\t0.5\r\n".encode("utf-16"),
}
ARRAY = [
    "simulate",
    "--antennas",
    "antennas.csv",
    "--nchan",
    1,
    "--centre",
    60,
    "--bandwidth",
    0.025,
    "--duration",
    0.002,
]


@pytest.mark.parametrize("style", TABLES)
def test_a_table_is_read_as_people_save_it(bifrost, style):
    table = TABLES[style]
    Path("antennas.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    result = bifrost(*ARRAY, "--azel-source", "40:30:1e8", "--nbits", 16, "-o", "sky.dada")
    assert "warning" not in result.stderr
    samples = bifrost.samples_of("sky.dada").reshape(50, 3, 2)
    samples = samples["re"] + 1j * samples["im"] if samples.dtype.names else samples
    towards = [np.sin(np.radians(40)) * 0.75**0.5, np.cos(np.radians(40)) * 0.75**0.5, 0.5]
    paths = np.array([[0, 0, 0], [10.5, -3, 1], [-7, 12.25, 0.5]]) @ towards
    products = (samples * samples[:, :1].conj()).sum((0, 2))
    assert_close(products / products[0], np.exp(2j * np.pi * paths * 60e6 / 299792458), 1e-3)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("# nothing\n", "no line with a position"),
        ("x,y,z\n0,0,0\n1,2,oops\n", "line 3: 'oops' is not a number"),
        ("x,y,z\n0,0,0\n\n1,,2\n", "line 4 has nothing in column 2"),
        ("0 0 0\n1.5 2\n3 4 5\n", "line 2 has nothing in column 3"),
        ("0 0\n1.5 2 7\n3 4\n", "line 2 has more numbers than line 1"),
        ("1 0 0\n2 5 5\n3 9 1\n", "name them in a title row"),
        ("0.5 1 2 3\n1.5 2 3 4\n", "name them in a title row"),
        ("x y z\n1 0 0 0\n2 5 5 0\n", "line 1 has 3 titles, but line 2 has 4"),
        ("name x y\nA 0 0\nA 1 1\n", "line 3: 'A' is there twice"),
        ("name,x,y\nA,1,0\nB,1,1\nTotal,2,1\n", "line 4: 'Total' is no antenna"),
        ("x,y\n0,0\n#DIV/0!,1\n2,1\n", "line 3: '#DIV/0!' is not a number"),
        ("x (ns),y (ns)\n0,0\n1,1\n", "the title 'x (ns)' says 'ns'"),
        ("x (north),y (west)\n0,0\n1,1\n", "says 'north'"),
        ("east (in),north (in)\n0,0\n1,1\n", "says 'in'"),
        ("# units: km\nx,y\n0,0\n1,1\n", "line 1 mentions km"),
        ("Name;Nord;Ost\nA;0;0\nB;1;1\n", "line 1 names no positions"),
        ("Antenna name east north up size\nA 0 0 0 4\n", "line 1 has 6 titles"),
        ("name,x,y\nA,,\nB,1,1\n", "line 2 holds neither units nor a position"),
        ("1 0.5 0\n2 5 5\n4 9 1\n", "name them in a title row"),
        ("lat,lon\n134,20\n", "line 2: the latitude is 134"),
        ("PK\3\4\0\0", "not text"),
    ],
)
def test_a_table_that_is_wrong_or_unclear_is_refused(bifrost, table, words):
    Path("antennas.csv").write_text(table)
    error = bifrost.refuses(*ARRAY, "-o", "sky.dada")
    assert "antennas.csv: " in error
    assert words in error


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("north,east,down\n0,0,0\n9,9,1\n", "all heights are 0: if 'down' holds them"),
        ("34.07,-107.63,2130\n34.0701,-107.6302,2131\n", "are their positions in metres?"),
        ("id,x,y\n2,0,0\n1,9,9\n", "not listed by number"),
        ("Latitude (N),Longitude (E)\n34.07,-107.63\n34.0701,-107.6302\n", None),
    ],
)
def test_a_doubtful_table_brings_a_warning(bifrost, table, words):
    Path("antennas.csv").write_text(table)
    messages = bifrost(*ARRAY, "-o", "sky.dada").stderr
    assert words in messages if words else "warning" not in messages


def test_each_beams_filterbank_has_its_place_on_the_sky(bifrost):
    Path("antennas.csv").write_text(TABLES["title"])
    Path("job.yaml").write_text("""
blocks:
  - simulate: {antennas: antennas.csv, site: [34, -107], nchan: 2, duration_s: 0.0001}
  - quantize: ci8
  - beamform: {antennas: antennas.csv, azel: [[0, 90]], radec: [[15.25, 80.5], [-15, -80.25]]}
  - slice: {axis: beam, begin: 1}
  - detect: stokes_i
  - write_sigproc: {filename: b.fil}
""")
    assert "1 of the places in radec start below the horizon" in bifrost("run", "job.yaml").stderr
    headers = [read_sigproc(f"b.00000{i}of.000002.fil")[0] for i in (1, 2)]
    places = [header[key] for header in headers for key in ("src_raj", "src_dej")]
    assert places == pytest.approx([10100, 803000, 230000, -801500], abs=1e-3)


def test_a_filter_bank_is_a_windowed_sinc(bifrost):
    bifrost(
        "simulate",
        "-o",
        "sky.dada",
        "--nchan",
        2,
        "--bandwidth",
        2,
        "--duration",
        0.01,
        "--tone",
        "1399.61:1000",
    )
    samples = bifrost.samples_of("sky.dada")
    samples = (samples["re"] + 1j * samples["im"] if samples.dtype.names else samples).reshape(
        -1, 2, 2
    )
    bifrost("spectrometer", "sky.dada", "-o", "sky.npy", "--nfft", 64, "--nint", 5, "--taps", "1,4")
    plain, bank = np.load("sky.0000.npy"), np.load("sky.0001.npy")
    weights = 64 * scipy.signal.firwin(256, 1 / 64, window="hamming")
    windows = np.lib.stride_tricks.sliding_window_view(samples / 128, 256, axis=0)[::64]
    powers = (abs(np.fft.fftshift(np.fft.fft(windows * weights)[..., ::4], -1)) ** 2).sum(2)
    count = len(powers) // 5
    assert_close(bank, powers[: 5 * count].reshape(count, 5, 1, 128).sum(1))
    # Three channels from the tone.
    assert plain.mean(0)[0, 42] > 10 * bank.mean(0)[0, 42]
    assert "with --taps 4" in bifrost.refuses(
        "spectrometer", "sky.dada", "-o", "no.npy", "--nfft", 8192, "--nint", 1, "--taps", 4
    )


def test_a_stream_without_a_site_or_with_too_few_antennas_is_refused(bifrost):
    def refusal(sink):
        sky = {
            "antennas": [[0, 0], [5, 1], [2, 9]],
            "nchan": 1,
            "centre_mhz": 60,
            "bandwidth_mhz": 0.025,
        }
        Path("job.yaml").write_text(
            json.dumps(
                {"blocks": [{"simulate": sky}, {"quantize": "ci8"}, {"correlate": 100}, *sink]}
            )
        )
        return bifrost.refuses("run", "job.yaml")

    image = {"image": {"antennas": [[0, 0], [5, 1], [2, 9]]}}
    assert "give site to the image block" in refusal([image, {"write_image": "sky.fits"}])
    assert "a .fits or a .png file" in refusal([image, {"write_image": "sky.jpg"}])
    assert "UVH5 needs to know where the antennas are" in refusal([{"write_uvh5": image["image"]}])
    assert "positions are [2, 3], but" in refusal([{"write_uvh5": {"antennas": [[0, 0], [5, 1]]}}])


@pytest.mark.long
def test_the_example_goes_from_packets_to_images(bifrost, root):
    shutil.copy(root / "docs/examples/pipelines/antennas.csv", ".")
    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"address=127.0.0.1:{spare.getsockname()[1]}"
    bifrost(
        "run",
        root / "docs/examples/pipelines/all_sky.yaml",
        "--set",
        "seconds=3.2",
        "--set",
        address,
    )
    names = sorted(path.name for path in Path("all_sky").iterdir())
    assert names == ["latest.png", *(f"sky.{i:06}.fits" for i in range(3)), "visibilities.uvh5"]
