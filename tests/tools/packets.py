"""Packets and recordings of them, built from the formats' descriptions alone."""

import json
import re
import socket
import struct
import subprocess
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

LWA_HZ = 196_000_000
LWA_SYNC = bytes.fromhex("dec0de5c")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 256, shape, dtype=np.uint8)


def chips(number, source, payload, chan0=100, nsrc=2):
    nchan = payload.size // 32
    header = struct.pack(">6BHQ", source + 1, 0, nchan, 1, 0, nsrc, chan0, number + 1)
    return header + payload.tobytes()


def chips_stream(frames, first=1000, chan0=100):
    """The packets of an array of [time, freq, source, 32]."""
    nsrc = frames.shape[2]
    return [
        chips(first + time, source, frame[:, source], chan0, nsrc)
        for time, frame in enumerate(frames)
        for source in range(nsrc)
    ]


def vdif(second, frame, thread, payload, nbit=8, nchan=1, epoch=48, is_complex=0, invalid=0):
    words = (
        second | invalid << 31,
        frame | epoch << 24,
        (32 + payload.size) // 8 | (nchan.bit_length() - 1) << 24,
        thread << 16 | (nbit - 1) << 26 | is_complex << 31,
    )
    return struct.pack("<4I16x", *words) + payload.tobytes()


def udp(payload, port=4000):
    return struct.pack(">4H", 999, port, 8 + len(payload), 0) + payload


def ipv4(part, ident=0, offset=0, more=False, protocol=17):
    fields = 0x45, 0, 20 + len(part), ident, more << 13 | offset // 8, 64, protocol, 0
    return struct.pack(">2B3H2BH", *fields) + bytes([10, 0, 0, 1, 10, 0, 0, 2]) + part


def ipv6(part, ident=None, offset=0, more=False):
    if ident is not None:
        part = struct.pack(">2BHI", 17, 0, offset | more, ident) + part
    return struct.pack(">IH2B32x", 6 << 28, len(part), 17 if ident is None else 44, 64) + part


def fragments(version, datagram, ident, size):
    return [
        version(datagram[start : start + size], ident, start, start + size < len(datagram))
        for start in range(0, len(datagram), size)
    ]


def ethernet(packet, vlans=()):
    tags = b"".join(struct.pack(">2H", kind, 42) for kind in vlans)
    return bytes(12) + tags + (b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd") + packet


def write_pcap(path, frames, snap=1 << 17):
    records = [struct.pack("<8x2I", len(each[:snap]), len(each)) + each[:snap] for each in frames]
    Path(path).write_bytes(struct.pack("<I2H8x2I", 0xA1B2C3D4, 2, 4, snap, 1) + b"".join(records))


def write_pcapng(path, frames):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<2I", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    blocks = [
        block(0x0A0D0D0A, struct.pack("<I2Hq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack("<2HI", 1, 0, 0)),
        *(block(6, struct.pack("<12x2I", len(each), len(each)) + each) for each in frames),
    ]
    Path(path).write_bytes(b"".join(blocks))


class Stream:
    """What was written in the serialize format."""

    def __init__(self, name="out.bf"):
        self.header = json.loads(Path(f"{name}.json").read_text())
        tensor = self.header["_tensor"]
        self.dtype, self.labels, self.shape = tensor["dtype"], tensor["labels"], tensor["shape"]
        self.scales = dict(zip(self.labels, tensor.get("scales", []), strict=False))
        path = Path(name)
        parts = sorted(path.parent.glob(f"{path.name}.*.dat"))
        self.bytes = b"".join(part.read_bytes() for part in parts)


def read_dada(path):
    content = Path(path).read_bytes()
    size = int(re.search(rb"HDR_SIZE\s+(\d+)", content)[1])
    lines = [line.split("#")[0].split() for line in content[:size].decode().splitlines()]
    return {line[0]: line[1] for line in lines if len(line) == 2}, content[size:]


def dada_start(keys):
    """In Unix seconds."""
    second = np.datetime64(f"{keys['UTC_START'][:10]}T{keys['UTC_START'][11:]}", "s").astype(int)
    return int(second) + Fraction(int(keys["PICOSECONDS"]), 10**12)


def utc(seconds):
    return f"{np.datetime64(round(Fraction(seconds) * 10**9), 'ns')}"


def replay(bifrost, datagrams, *arguments, output="out.bf", code=0):
    """Captures the datagrams from a recording, and returns the counters and the warnings."""
    write_pcap("in.pcap", [ethernet(ipv4(udp(each))) for each in datagrams])
    where = "--pcap", "in.pcap", "--port", 4000, "-o", output, "--stats", "stats.json"
    result = bifrost("capture", *where, *arguments, code=code)
    return json.loads(Path("stats.json").read_text()) | {"stderr": result.stderr}


class Listener:
    def __init__(self, process):
        self.process, self.pid, self.stderr = process, process.pid, ""
        line = self.await_line("listening")
        self.ports = [int(port) for port in re.findall(r":(\d+)(?:,|$)", line)]

    def await_line(self, text):
        while text not in (line := self.process.stderr.readline()):
            assert line, self.stderr
            self.stderr += line
        return line

    def send(self, datagrams, host="127.0.0.1", socket_number=0):
        with socket.socket(
            socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM
        ) as s:
            for datagram in datagrams:
                s.sendto(datagram, (host, self.ports[socket_number]))

    def finish(self, code=0, stop=True):
        """Returns the counters."""
        if stop:
            self.process.terminate()
        self.stderr += self.process.stderr.read()
        assert self.process.wait(300) == code, self.stderr
        return json.loads(Path("stats.json").read_text())


@contextmanager
def listening(bifrost, *arguments, prefix=(), **options):
    words = [*prefix, bifrost.program, "capture", "--stats", "stats.json", *map(str, arguments)]
    pipes = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(words, text=True, **pipes, **options) as process:
        try:
            yield Listener(process)
        finally:
            process.kill()
