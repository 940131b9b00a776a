"""spead2 and we receive each other's streams."""

import socket
from pathlib import Path

import numpy as np
import pytest
from packets import Stream, listening, noise, replay

spead2 = pytest.importorskip("spead2", reason="`make peers` installs spead2")
pytest.importorskip("spead2.send")
pytest.importorskip("spead2.recv")

SKY = "simulate", "--duration", 0.004096, "--centre", 50, "--bandwidth", 4, "--nchan", 4


def heaps_of(values, separate_descriptors=False, address_bits=48, **description):
    items = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, address_bits))
    item = items.add_item(
        0x1234, "voltages", "", values.shape[1:], **(description or {"dtype": values.dtype})
    )
    if separate_descriptors:
        yield items.get_start()
        yield items.get_heap(data="none")
    for value in values:
        item.value = value
        yield items.get_heap()
    yield items.get_end()


def packets_of(heaps, nbyte=1472):
    return [
        packet
        for count, heap in enumerate(heaps, 1)
        for packet in spead2.send.PacketGenerator(heap, count, nbyte)
    ]


@pytest.mark.parametrize("dtype", ["<i2", ">f4", "u1"])
@pytest.mark.parametrize("separate_descriptors", [False, True])
def test_we_receive_spead2(bifrost, dtype, separate_descriptors):
    values = noise(12, 5, 300).astype(dtype)
    with listening(
        bifrost, "--format", "spead", "--listen", "127.0.0.1:0", "-o", "x.npy"
    ) as capture:
        stream = spead2.send.UdpStream(spead2.ThreadPool(), [("127.0.0.1", capture.ports[0])])
        for heap in heaps_of(values, separate_descriptors):
            stream.send_heap(heap)
        stats = capture.finish()
    assert np.array_equal(np.load("x.npy"), values)
    assert (stats["packets_missing"], stats["packets_invalid"]) == (0, 0)


@pytest.mark.parametrize("address_bits", [48, 40])
def test_a_lost_part_of_a_heap_is_flagged_and_the_rest_kept(bifrost, address_bits):
    values = noise(12, 1000).astype(np.int16)
    packets = packets_of(heaps_of(values, True, address_bits, format=[("i", 16)]), 600)
    lost = packets.pop(2 + 4 * 5 + 1)
    packets[9:20] = packets[19:8:-1]
    stats = replay(bifrost, packets, "--format", "spead", output="x.npy")
    start = values[5].astype(">i2").tobytes().index(lost[40:]) // 2
    values[5, start : start + len(lost[40:]) // 2] = 0
    assert np.array_equal(np.load("x.npy"), values)
    assert stats["packets_missing"] == 1
    assert Path("x.npy.gaps.csv").read_text().splitlines()[1:] == [f"5,1,{start},280,1"]


def test_heaps_are_placed_by_their_items_as_a_file_declares(bifrost):
    Path("engines.yaml").write_text("""
        protocol: spead
        time: {item: 0x1600, ticks_per_second: 1024}
        source: {item: 0x4103, step: 4, axis: freq}
        sample_rate: 64
        payload:
          dtype: ci8
          axes: [{label: freq, length: 4, first: 900, step: 1}, {label: time, length: 128}]
    """)
    values = noise(10, 2, 1024)

    def heap(t, s):
        items = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, 48))
        items.add_item(0x1600, "timestamp", "", (), format=[("u", 48)], value=4096 + 2048 * t)
        items.add_item(0x4103, "frequency", "", (), format=[("u", 48)], value=4 * s)
        items.add_item(0x4300, "raw", "", (1024,), np.uint8, value=values[t, s])
        result = items.get_heap(descriptors="none")
        result.repeat_pointers = True
        return result

    packets = packets_of([heap(t, 1 - s) for t, s in np.ndindex(10, 2)], 320)
    replay(bifrost, packets, "--format", "engines.yaml", "--nsrc", 2)
    stream = Stream()
    assert stream.bytes == values.tobytes()
    assert (stream.shape, stream.scales["time"]) == ([-1, 8, 128], [4, 2])


@pytest.mark.parametrize("name", ["spead", "stamped.yaml"])
def test_descriptors_may_come_anywhere_and_items_only_once_a_heap(bifrost, name):
    Path("stamped.yaml").write_text("""
        protocol: spead
        sequence: {item: 0x1600, step: 100}
        payload: {dtype: u8, axes: [{label: byte, length: 4000}]}
    """)
    values = noise(300, 4000)
    items = spead2.send.ItemGroup(flavour=spead2.Flavour(4, 64, 48))
    items.add_item(0x1234, "raw", "", (4000,), np.uint8)
    items.add_item(0x1600, "timestamp", "", (), format=[("u", 48)])
    heaps = []
    for t, value in enumerate(values):
        if t % 50 == 9:
            heaps.append(items.get_heap(descriptors="all", data="none"))
        items["raw"].value, items["timestamp"].value = value, 100 * t
        heaps.append(items.get_heap(descriptors="all" if t % 7 == 0 else "none"))
    stats = replay(bifrost, packets_of(heaps), "--format", name)
    assert Stream().bytes == values.tobytes()
    assert (stats["packets_invalid"], stats["packets_missing"]) == (0, 0)


def test_spead2_receives_us(bifrost):
    bifrost(*SKY, "-o", "direct.npy")
    stream = spead2.recv.Stream(
        spead2.ThreadPool(), ring_config=spead2.recv.RingStreamConfig(heaps=999)
    )
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as place:
        place.bind(("127.0.0.1", 0))
        stream.add_udp_reader(place)
        bifrost(*SKY, "--send", f"127.0.0.1:{place.getsockname()[1]}")
    items, parts = spead2.ItemGroup(), []
    for heap in stream:
        if "samples" in items.update(heap):
            parts.append(items["samples"].value.copy())
    assert np.array_equal(np.concatenate(parts) @ [1, 1j], np.load("direct.npy"))
    assert '"labels":["time","freq","pol"]' in items["samples"].description


def test_a_receiver_that_joins_late_waits_for_our_descriptor(bifrost):
    bifrost(*SKY, "-o", "direct.bf")
    bifrost(*SKY, "--format", "spead", "-o", "packets")
    descriptor, *rest = split_packets(Path("packets").read_bytes())
    replay(bifrost, [*rest[2:6], descriptor, *rest[6:]], "--format", "spead")
    assert Stream().bytes == Stream("direct.bf").bytes[2 * 8192 :]
    assert Stream().labels == ["time", "freq", "pol"]


@pytest.mark.parametrize("descriptor_place", [0, 3])
def test_a_second_run_never_gets_the_first_ones_header(bifrost, descriptor_place):
    runs = []
    for centre in 50, 60:
        bifrost(*SKY[:3], "--centre", centre, *SKY[5:], "--format", "spead", "-o", "packets")
        runs.append(list(split_packets(Path("packets").read_bytes())))
    runs[1].insert(descriptor_place, runs[1].pop(0))
    stats = replay(bifrost, runs[0] + runs[1], "--format", "spead")
    assert [Stream(name).scales["freq"][0] for name in ("out.bf", "out.1.bf")] == [48.5, 58.5]
    assert stats["packets_good"] == 2 * (len(runs[0]) - 2)


def split_packets(content):
    while content:
        length = 8 + 8 * content[7] + int.from_bytes(content[34:40])
        yield content[:length]
        content = content[length:]
