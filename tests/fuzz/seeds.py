"""The inputs that fuzzing starts from. Most come from our own writers."""

import json
import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
from fibre import NOISE_LOG, START, saved, write_chunk, write_system
from packets import ethernet, fragments, ipv4, ipv6, udp, write_pcap, write_pcapng
from test_declared_formats import BOARDS, board_packets, board_values
from test_fold import polycos
from test_packet_formats import FORMATS, stream_of

EXAMPLES = Path(__file__).resolve().parents[2] / "docs/examples/pipelines"
VOLTAGES = "simulate", "--nchan", 2, "--bandwidth", 0.016, "--duration", 0.016
POWERS = "simulate", "--nchan", 8, "--tsamp", 1e-3, "--duration", 0.032


def packed(*names, **texts):
    """Keywords name files too, with an underscore for the dot."""
    files = {Path(name).name: Path(name).read_bytes() for name in names}
    for name, text in texts.items():
        files[name.replace("_", ".")] = text if isinstance(text, bytes) else text.encode()
    return b"".join(b"\n--8<-- %s\n%s" % (name.encode(), each) for name, each in files.items())


def tdms(flags, rate=8, nsample=4):
    def text(words):
        return struct.pack("<I", len(words)) + words.encode()

    def segment(metadata, flags):
        samples = bytes(i % 251 for i in range(8 * nsample))
        sizes = len(metadata) + len(samples), len(metadata)
        return b"TDSm" + struct.pack("<2I2Q", flags, 4713, *sizes) + metadata + samples

    facts = [
        text("SamplingFrequency[Hz]") + struct.pack("<Id", 10, rate),
        text("SpatialResolution[m]") + struct.pack("<If", 9, 2),
        text("GPSTimeStamp") + struct.pack("<IQq", 0x44, 1 << 62, 3_800_000_000),
        text("name") + struct.pack("<I", 0x20) + text("fibre"),
    ]
    root = text("/") + struct.pack("<2I", 0xFFFFFFFF, len(facts)) + b"".join(facts)
    channels = [text(f"/'a'/'{i}'") + struct.pack("<3IQI", 20, 2, 1, nsample, 0) for i in range(2)]
    first = segment(struct.pack("<I", 3) + root + b"".join(channels), flags | 0b1110)
    return first + segment(b"", flags | 0b1000)


def write_voltages(bifrost, name):
    """Few, since the time for an input grows with its size."""
    bifrost(*VOLTAGES, "-o", "long.dada")
    bifrost("convert", "long.dada", "--nsample", 64, "-o", name)


def files(bifrost):
    write_voltages(bifrost, "a.dada")
    bifrost(*POWERS, "-o", "a.fil")
    for name, *options in [
        ("a.raw",),
        ("b.raw", "--nbits", 4, "--scale", 0.1),
        ("a.npy",),
        ("a.vdif",),
    ]:
        bifrost("convert", "a.dada", "-o", name, *options)
        yield packed(name)
    yield packed(slow_vdif=Path("a.vdif").read_bytes())
    bifrost("convert", "a.fil", "-o", "b.fil", "--nbits", 2, "--scale", 0.001)
    bifrost("convert", "a.dada", "-o", "a.bf")
    yield packed("a.bf.json", *sorted(Path().glob("a.bf.*.dat")))
    yield from map(packed, ["a.dada", "a.fil", "b.fil"])
    # Without the header that we add, other people's keys are read.
    yield packed(b_dada=Path("a.dada").read_bytes().replace(b"BIFROST", b"ANOTHER"))
    for name in ("drx", "tbn", "tbf", "cor"):
        yield packed(a_dat=b"".join(stream_of(name, 2)[1]))
    write_pcap("a.pcap", [ethernet(ipv4(udp(each))) for each in stream_of("chips")[1][:-1]])
    bifrost("capture", "--format", "chips", "--nsrc", 2, "--pcap", "a.pcap", "-o", "c.dada")
    yield packed("c.dada", "c.dada.gaps.csv")
    yield from (packed(a_tdms=tdms(flags)) for flags in (0, 0b100000))


def libraries(bifrost):
    """Formats that other people's libraries read in part. HDF5 1.10 itself crashes at once."""
    bifrost(*POWERS, "-o", "a.fil")
    np.save("a.npy", np.arange(64, dtype=np.int16).reshape(32, 2))
    bifrost("convert", "a.npy", "-o", "a.wav", "--sample-rate", 8000)
    yield packed("a.wav")
    # The build may lack the library.
    with suppress(subprocess.CalledProcessError):
        for nbits in (2, 32):
            bifrost("convert", "a.fil", "-o", "a.fits", "--nbits", nbits)
            yield packed("a.fits")


def chunks(bifrost):
    bifrost(*POWERS, "-o", "a.fil")
    bifrost("convert", "a.fil", "-o", "a.h5", "--compress")
    whole = Path("a.h5").read_bytes()
    start = whole.index(struct.pack(">QI", 1024, 8192))
    yield packed(chunk=whole[start : start + 16 + int.from_bytes(whole[start + 12 : start + 16])])


def packets(bifrost):
    for name, (_, (nsrc, *_), _) in FORMATS.items():
        if name != "generic_48":
            write_pcap(
                f"{name}.{nsrc}.pcap", [ethernet(ipv4(udp(each))) for each in stream_of(name, 3)[1]]
            )
            yield packed(f"{name}.{nsrc}.pcap")
    stream = stream_of("chips", 4)[1]
    for version in (ipv4, ipv6):
        parts = [
            part for i, each in enumerate(stream) for part in fragments(version, udp(each), i, 64)
        ]
        write_pcapng("chips.2.pcap", [ethernet(each, [0x8100]) for each in parts])
        yield packed("chips.2.pcap")
    write_voltages(bifrost, "a.dada")
    for name, nsrc in (("spead", 1), ("vdif", 2)):
        steps = [
            {"read_file": "a.dada"},
            {
                "transmit": {
                    "format": f"{name}_{64 if name == 'spead' else 96}",
                    "file": f"{name}.{nsrc}.bin",
                }
            },
        ]
        Path("send.yaml").write_text(json.dumps({"blocks": steps}))
        bifrost("run", "send.yaml")
        yield packed(f"{name}.{nsrc}.bin")
    yield packed(boards_2_bin=b"".join(board_packets(board_values())[:8]), boards_yaml=BOARDS)


def pipelines(bifrost):
    write_voltages(bifrost, "a.raw")
    bifrost(*POWERS, "-o", "a.fil")
    for name, samples in (("spectrometer", "a.raw"), ("search", "a.fil")):
        text = (EXAMPLES / f"{name}.yaml").read_text().replace("  input: ", f"  input: {samples} ")
        Path("a.yaml").write_text(text.replace("1024", "4*(1+1)").replace("1000", "10"))
        yield packed("a.yaml", samples)
    yield packed(EXAMPLES / "demo.yaml")
    yield packed(EXAMPLES / "all_sky.yaml", EXAMPLES / "antennas.csv")
    sky = "blocks:\n  - simulate: {nchan: 4, frame_nsample: 64, pulses: [[0.5, 3]]}\n  - "
    for steps in (
        [
            "fir: {coeffs: [1, 2, 1], decim: 2}",
            "reverse: freq",
            "slice: {axis: freq, begin: 1, end: 3}",
        ],
        ["butterworth: {freq: [1e3, 1e4], type: bandpass, axis: fine_time, order: 3}"],
        ["detect: stokes", "reduce: {axis: freq, factor: 2}", "band_energy: {axis: fine_time}"],
    ):
        yield packed(a_yaml=sky + "\n  - ".join([*steps, "write_dada: {filename: a.dada}"]))


def graphs(_bifrost):
    write_chunk(shape=(4, 40))
    np.save("depths.npy", np.arange(4.0))
    steps = [
        {"name": "butter", "in_uid": 0, "freq": [5, 20], "type": "bandpass", "order": 2},
        {"name": "clip", "in_uid": 1, "xmin": 1, "tmax": 30, "double_ended": -1},
        {"name": "downsample", "in_uid": 2, "tsample": 2},
        {"name": "roll", "in_uid": 3, "axis": 0, "window_length": 1},
        {"name": "extract", "in_uid": 4, "index": 1},
        {"name": "gather", "in_uid": 4, "gather_uids": [5]},
        saved("a", 6),
    ]
    for nodes in (NOISE_LOG, steps):
        write_system(nodes, {"BOXSIZE": 3}, in_directory=".", measured_depth="depths.npy")
        yield packed("system.json", "graph.json", f"in/{START}.npy", "depths.npy")


def requests(_bifrost):
    for body in (
        {"duration_s": 0.001, "name": "a", "notes": {"b": [1]}, "block": "dump"},
        {
            "start_utc": "2025-01-01T00:00:00.01",
            "duration_s": "1/1000",
            "dm": 1,
            "ref_freq_mhz": 1400,
        },
        {"start": 1735689600, "duration_s": 0.002},
        {"sequence": "simulation", "await_sequence": False},
    ):
        yield packed(trigger=json.dumps(body))
        yield packed(socket=json.dumps(body) + "\n")
    yield packed(change=json.dumps({"block": "quantize", "values": {"scale": 2}, "timeout_s": 1}))
    for path in ("", "status", "metrics", "scope?block=sc%6Fpe&epoch=1&next_line=2"):
        headers = "Host: localhost:80\r\nOrigin: http://localhost:80\r\nSec-Fetch-Site: none"
        yield packed(request=f"GET /{path} HTTP/1.1\r\n{headers}\r\n\r\n")


def texts(bifrost):
    yield packed(a_csv="".join((EXAMPLES / "antennas.csv").read_text().splitlines(True)[:6]))
    yield packed(a_csv="\ufeffid;x;y;z\r\n1;1,5;2;3\r\n2;4;5;6\r\n")
    yield packed(a_dat=polycos(3.0, lambda seconds: 3 * seconds, [0, 60]))
    bifrost(*VOLTAGES, "-o", "a.bf")
    yield packed("a.bf.json")


TARGETS = {
    each.__name__: each
    for each in (files, libraries, chunks, packets, pipelines, graphs, requests, texts)
}


def write_seeds(program, target, folder):
    """It works in the current folder."""

    def bifrost(*arguments):
        words = [program, *map(str, arguments)]
        subprocess.run(
            words, check=True, capture_output=True, env=os.environ | {"BIFROST_DEVICE": "cpu"}
        )

    folder.mkdir(parents=True, exist_ok=True)
    seeds = list(TARGETS[target](bifrost))
    for number, seed in enumerate(seeds):
        (folder / f"seed{number:02}").write_bytes(seed)
    return [folder / f"seed{number:02}" for number in range(len(seeds))]
