"""The original's capture and writer classes."""

import ctypes
import json
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from packets import chips_stream, noise, vdif
from support import host

import bifrost as bf
from bifrost.address import Address
from bifrost.DataType import DataType
from bifrost.packet_capture import (
    DiskReader,
    PacketCaptureCallback,
    UDPCapture,
    UDPSniffer,
    UDPVerbsCapture,
)
from bifrost.packet_writer import DiskWriter, HeaderInfo, UDPTransmit, UDPVerbsTransmit
from bifrost.ring import Ring
from bifrost.udp_socket import UDPSocket

STARTED, ENDED, CONTINUED, CHANGED, NO_DATA, INTERRUPTED = range(6)


class Callbacks(PacketCaptureCallback):
    """Each header holds the numbers that the callback was given."""

    def __init__(self, family):
        super().__init__()
        getattr(self, f"set_{family}")(self.describe)

    def describe(self, *arguments):
        text = json.dumps([each for each in arguments if isinstance(each, int)]).encode()
        self.buffer = ctypes.create_string_buffer(text)
        arguments[-2][0] = ctypes.cast(self.buffer, ctypes.c_void_p)
        arguments[-1][0] = len(text)
        return 0


def roomy_ring(space="system"):
    ring = Ring(space)
    ring.resize(1 << 20)
    return ring


def drained(capture):
    with capture:
        statuses = [capture.recv()]
        while statuses[-1] not in (ENDED, NO_DATA):
            statuses.append(capture.recv())
    return statuses


def sequences_in(ring):
    return [
        (
            json.loads(each.header.tobytes() or "null"),
            b"".join(host(span.data).tobytes() for span in each.read(1 << 16)),
        )
        for each in ring.read()
    ]


def from_file(packets, fmt, family, nsrc, src0=0, buffer=1, slot=1, space="system"):
    Path("packets.bin").write_bytes(b"".join(packets))
    ring = roomy_ring(space)
    with open("packets.bin", "rb") as file:
        statuses = drained(DiskReader(fmt, file, ring, nsrc, src0, buffer, slot, Callbacks(family)))
    return statuses, ring


def payloads_of(sample):
    time, source, k = np.ogrid[: sample["ntime"], : sample["nsource"], : sample["payload_bytes"]]
    if sample["payload_formula"] == "bytes":
        return (31 * time + 17 * source + 7 * k + (k >> 8) + 1).astype(np.uint8)
    return (
        (1000 * time + 100 * source + 0.25 * k[..., : k.size // 4] + 1)
        .astype(np.float32)
        .view(np.uint8)
    )


def test_the_writer_reproduces_the_originals_files(data):
    samples = json.loads((data / "packets/packets.json").read_text())["samples"]
    assert len(samples) == 14
    for sample in samples.values():
        payloads = bf.asarray(payloads_of(sample)).view(DataType(sample["dtype"]))
        with open("out.bin", "wb") as file, DiskWriter(sample["writer_format"], file) as writer:
            for time in range(sample["ntime"]):
                for call in sample["send_calls_per_time_step"]:
                    info = HeaderInfo()
                    for key, value in call["header_info"].items():
                        getattr(info, f"set_{key}")(value)
                    part = payloads[time : time + 1, call["first_source"] :][:, : call["nsource"]]
                    writer.send(
                        info,
                        sample["seq"] + time * sample["seq_increment"],
                        sample["seq_increment"],
                        call["src"],
                        call["src_increment"],
                        part,
                    )
        assert Path("out.bin").read_bytes() == (data / "packets" / sample["file"]).read_bytes(), (
            sample["file"]
        )


@pytest.mark.parametrize(
    ("name", "fmt", "nsrc", "src0", "arguments", "interleaved_nbyte"),
    [
        ("simple", "simple", 1, 0, [1000, 0, 0, 1], 0),
        ("chips", "chips_64", 4, 0, [1000, 1234, 8, 4], 32),
        ("ibeam2", "ibeam2_8", 3, 0, [1000, 600, 24, 2], 0),
        ("pbeam", "pbeam_8", 3, 1, [1000, 24000, 24, 600, 24, 1], 0),
        ("cor", "cor_4", 6, 1, [340000000, 333200000000000000, 600, 4, 500, 6], 0),
        # One frame before the original's, which loses the first.
        ("tbn", "tbn", 4, 0, [332031250003, 333200000003010560, 1960, 1621569285, 4], 2),
        ("drx", "drx", 4, 0, [8134765625004, 333200000000163840, 10, 832697741, 1621569285, 4], 1),
        (
            "drx8",
            "drx8",
            4,
            0,
            [8134765625004, 333200000000163840, 10, 832697741, 1621569285, 4],
            2,
        ),
    ],
)
def test_callbacks_get_the_originals_arguments(
    data, name, fmt, nsrc, src0, arguments, interleaved_nbyte
):
    sample = json.loads((data / "packets/packets.json").read_text())["samples"][name]
    _, ring = from_file(
        [(data / "packets" / sample["file"]).read_bytes()], fmt, name.rstrip("2"), nsrc, src0
    )
    frames = payloads_of(sample)
    if interleaved_nbyte:
        frames = frames.reshape(*frames.shape[:2], -1, interleaved_nbyte).swapaxes(1, 2)
    assert sequences_in(ring) == [(arguments, frames.tobytes())]


def test_lost_packets_are_zeros_and_gaps_and_a_retune_splits_exactly(space):
    frames = noise(75, 4, 2, 32)
    packets = chips_stream(frames[:52], 993) + chips_stream(frames[52:], 1045, chan0=200)
    del packets[2 * 30]
    frames[30, :, 0] = 0
    statuses, ring = from_file(packets, "chips", "chips", 2, buffer=10, slot=100, space=space)
    assert statuses == [STARTED, *[CONTINUED] * 4, CHANGED, CONTINUED, CONTINUED, ENDED]
    assert sequences_in(ring) == [
        ([1000, 100, 4, 2], frames[7:52].tobytes()),
        ([1045, 200, 4, 2], frames[52:].tobytes()),
    ]
    (gap,) = ring.open_earliest_sequence().acquire(0, 45 * 256).gaps
    assert gap.where == np.s_[23:24, 0:4, 0:16, 0:2]


@pytest.mark.parametrize(("first", "seq0"), [(1002, 1000), (1007, 1010)])
def test_power_beams_start_at_the_nearest_slot(first, seq0):
    frames = noise(12, 32)
    packets = [
        struct.pack(">6B2HQ", 1, 1, 0, 2, 1, 1, 300, 50, 300 * (first + n)) + frame.tobytes()
        for n, frame in enumerate(frames)
    ]
    _, ring = from_file(packets, "pbeam", "pbeam", 1, 1, buffer=4, slot=10)
    expected = bytes(32 * max(0, first - seq0)) + frames[max(0, seq0 - first) :].tobytes()
    assert sequences_in(ring) == [([seq0, 300 * seq0, 300, 50, 2, 1], expected)]
    assert ring.open_earliest_sequence().time_tag == 300 * seq0


def test_vdif_stays_as_it_travels():
    frames = noise(3, 8, 2, 64)
    packets = [
        vdif(100 + second, frame, thread, frames[second, frame, thread], nbit=2, nchan=4, epoch=47)
        for second, frame, thread in np.ndindex(3, 8, 2)
    ]
    _, ring = from_file(packets, "vdif_96", "vdif", 2, buffer=4)
    assert sequences_in(ring) == [([800, 800 * 64, 47, 8 * 64, 4, 2, 0, 2], frames.tobytes())]


@pytest.mark.parametrize("fmt", ["snap2", "zcu102"])
def test_snap2_gives_the_start_of_the_band_and_presets_the_tag(fmt):
    frames = noise(10, 2, 4, 64)
    packets = [
        struct.pack(">QI4H3I", 50 + n, 1234, 64, 64, 4, 8, block, 600 + 4 * block, 0)
        + frames[n, block].tobytes()
        for n in range(10)
        for block in (1, 0)
    ]
    _, ring = from_file(packets, fmt, fmt, [2, 1])
    assert sequences_in(ring) == [([50, 600, 4, 2], frames.tobytes())]
    assert ring.open_earliest_sequence().time_tag == 1234


def test_a_disk_reader_seeks():
    frames = noise(40, 4, 1, 32)
    Path("x.bin").write_bytes(b"junk" + b"".join(chips_stream(frames)))
    ring = roomy_ring()
    with open("x.bin", "rb") as file:
        file.seek(4)
        reader = DiskReader("chips", file, ring, 1, 0, 5, 1, None)
        assert (reader.tell(), reader.recv(), reader.tell()) == (4, STARTED, 4 + 5 * 144)
        assert reader.seek(20 * 144) == 4 + 25 * 144
        assert drained(reader) == [STARTED, CONTINUED, CONTINUED, ENDED]
    assert sequences_in(ring) == [(None, frames[:5].tobytes()), (None, frames[25:].tobytes())]
    assert [each.time_tag for each in ring.read()] == [1000, 1025]


def test_a_callbacks_failure_is_raised():
    callbacks = PacketCaptureCallback()
    Path("x.bin").write_bytes(b"".join(chips_stream(noise(3, 4, 1, 32))))
    pointers = [
        ctypes.POINTER(ctypes.c_long),
        ctypes.POINTER(ctypes.c_void_p),
        ctypes.POINTER(ctypes.c_ulong),
    ]
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_ulong, *[ctypes.c_int] * 3, *pointers)
    for function, error in [
        (prototype(lambda *_: 3), "returned 3"),
        (lambda *_: 1 / 0, "division"),
    ]:
        callbacks.set_chips(function)
        ring = Ring()
        with open("x.bin", "rb") as file, pytest.raises((bf.Error, ZeroDivisionError), match=error):
            drained(DiskReader("chips", file, ring, 1, 0, 1, 1, callbacks))
        assert ring.writing_ended()


@pytest.fixture
def sockets():
    with UDPSocket() as receiver, UDPSocket() as sender:
        receiver.bind(Address("127.0.0.1", 0))
        receiver.timeout = 0.05
        sender.connect(Address("localhost", receiver.port))
        yield receiver, sender


def send_chips(transmit, frames, first):
    info = HeaderInfo()
    info.set_nsrc(2)
    info.set_nchan(4)
    info.set_chan0(100)
    transmit.send(
        info, first + 1, 1, 0, 1, bf.asarray(frames.swapaxes(1, 2).reshape(-1, 2, 128)).view("ci4")
    )


@pytest.mark.parametrize(
    ("capture_class", "transmit_class"),
    [(UDPCapture, UDPTransmit), (UDPVerbsCapture, UDPVerbsTransmit)],
)
def test_packets_cross_loopback(sockets, capture_class, transmit_class, capfd):
    receiver, sender = sockets
    frames, ring = noise(25, 4, 2, 32), roomy_ring()
    transmit = transmit_class("chips_4", sender)
    transmit.set_rate_limit(100_000)
    with capture_class("chips", receiver, ring, 2, 0, 9000, 10, 1, Callbacks("chips")) as capture:
        assert capture.recv() == NO_DATA
        for first in (1000, 10):
            send_chips(transmit, frames, first)
            assert [capture.recv() for _ in range(4)] == [STARTED, CONTINUED, CONTINUED, ENDED]
        logs = bf.proclog.load_by_pid(os.getpid())
    assert sequences_in(ring) == [([first, 100, 4, 2], frames.tobytes()) for first in (1000, 10)]
    assert any(
        log["stats"]["ngood_bytes"] == 2 * frames.size
        for name, log in logs.items()
        if "capture" in name
    )
    assert ("ordinary sockets" in capfd.readouterr().err) == (capture_class is UDPVerbsCapture)


def test_flush_commits_a_part_of_a_buffer(sockets):
    receiver, sender = sockets
    frames, ring = noise(25, 4, 2, 32), roomy_ring()
    send_chips(UDPTransmit("chips_4", sender), frames, 0)
    with UDPCapture("chips", receiver, ring, 2, 0, 9000, 10, 1, None) as capture:
        assert [capture.recv(), capture.recv()] == [STARTED, CONTINUED]
        capture.flush()
        assert (
            ring.open_earliest_sequence().acquire(0, frames.size).data.tobytes() == frames.tobytes()
        )


@pytest.mark.parametrize("how", ["shutdown", "end"])
def test_another_thread_can_end_a_silent_wait(sockets, how):
    receiver, _ = sockets
    receiver.timeout = 0
    with (
        UDPCapture("chips", receiver, Ring(), 1, 0, 9000, 1, 1, None) as capture,
        ThreadPoolExecutor() as pool,
    ):
        status = pool.submit(capture.recv)
        receiver.shutdown() if how == "shutdown" else capture.end()
        assert status.result() == INTERRUPTED


@pytest.mark.skipif(os.geteuid() != 0, reason="sniffing needs root")
def test_a_sniffer_sees_another_sockets_packets(sockets):
    receiver, sender = sockets
    frames, ring, sniffing = noise(10, 4, 2, 32), roomy_ring(), UDPSocket()
    sniffing.sniff(Address("127.0.0.1", receiver.port))
    with UDPSniffer("chips", sniffing, ring, 2, 0, 9000, 10, 1, None) as capture:
        for packet in chips_stream(frames):
            os.write(sender.fileno(), packet)
        assert capture.recv() == STARTED
    assert sequences_in(ring) == [(None, frames.tobytes())]


def test_writers_refuse_what_they_cannot_send(sockets):
    receiver, sender = sockets
    transmit, info = UDPTransmit("tbx64_16", sender), HeaderInfo()
    with pytest.raises(bf.Error, match=r"ci4 with the shape \[ntime, nsource, 2048\]"):
        transmit.send(info, 0, 1, 0, 1, bf.zeros((1, 1, 2048), "ci8"))
    with pytest.raises(bf.Error, match="host's memory"):
        transmit.send(info, 0, 1, 0, 1, bf.zeros((1, 1, 2048), "ci4", "cuda"))
    info.set_nchan(16)
    transmit.send(info, 9, 1, 32, 16, bf.zeros((2, 1, 2048), "ci4"))
    with socket.socket(fileno=os.dup(receiver.fileno())) as plain:
        assert [struct.unpack(">I2II2HQ", plain.recv(9000)[:28]) for _ in range(2)] == [
            (0xDEC0DE5C, 8 << 24 | n, 0, 32, 64, 16, 9 + n) for n in range(2)
        ]
    info.set_nchan(1 << 16)
    with pytest.raises(bf.Error, match="channel count"):
        transmit.send(info, 0, 1, 0, 1, bf.zeros((1, 1, 2048), "ci4"))
    with pytest.raises(bf.Error, match="as in chips_8"):
        UDPTransmit("chips", sender)
    with pytest.raises(bf.Error, match="not connected"):
        UDPTransmit("tbn", receiver)
    with open("/dev/full", "wb", buffering=0) as full, pytest.raises(OSError, match="No space"):
        DiskWriter("generic_4", full).send(info, 0, 1, 0, 1, bf.zeros((1, 1, 4), "u8"))


def test_addresses(sockets):
    address = Address("localhost", 4015)
    assert (str(address), address.family, address.is_multicast) == (
        "127.0.0.1:4015",
        socket.AF_INET,
        False,
    )
    assert address.mtu == sockets[1].mtu > 1500
    assert Address("239.1.2.3", 1).is_multicast


def test_ending_from_another_thread_keeps_every_frame_that_was_taken(sockets):
    receiver, sender = sockets
    receiver.timeout = 0
    frames, ring = noise(25, 4, 2, 32), roomy_ring()
    send_chips(UDPTransmit("chips_4", sender), frames, 0)
    with (
        UDPCapture("chips", receiver, ring, 2, 0, 9000, 10, 1, None) as capture,
        ThreadPoolExecutor() as pool,
    ):
        assert [capture.recv(), capture.recv()] == [STARTED, CONTINUED]
        ending = pool.submit(capture.end)
        assert capture.recv() == INTERRUPTED
        ending.result()
    assert sequences_in(ring) == [(None, frames.tobytes())]


def test_a_capture_that_is_dropped_ends_its_ring(sockets):
    ring = Ring()
    UDPCapture("chips", sockets[0], ring, 1, 0, 9000, 1, 1, None)
    assert list(ring.read()) == []
