"""`bifrost capture` and `bifrost simulate --send`: sockets, recordings and outputs."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from packets import (
    Stream,
    chips,
    chips_stream,
    ethernet,
    fragments,
    ipv4,
    ipv6,
    listening,
    noise,
    read_dada,
    replay,
    udp,
    write_pcap,
    write_pcapng,
)

CHIPS = "--format", "chips", "--nsrc", 2
SKY = "--duration", 0.002, "--centre", 50, "--bandwidth", 4, "--nchan", 4, "--tone", "51.1:2"


def frames(ntime=40, nchan=3, seed=0):
    return noise(ntime, nchan, 2, 32, seed=seed)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_live_capture_ends_when_idle_and_has_the_counters(bifrost, host):
    sent = frames()
    packets = chips_stream(sent)
    del packets[21]
    sent[10, :, 1] = 0
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    with listening(
        bifrost, *CHIPS, "--listen", address, "-o", "x.dada", "--idle-timeout", 0.2
    ) as capture:
        # However slowly they are sent, it cannot find itself idle.
        capture.process.send_signal(signal.SIGSTOP)
        capture.send([*packets, packets[-1], b"junk"], host)
        capture.process.send_signal(signal.SIGCONT)
        stats = capture.finish(stop=False)
    kinds = "good", "missing", "late", "duplicate", "invalid"
    assert [stats[f"packets_{kind}"] for kind in kinds] == [79, 1, 0, 1, 1]
    keys, data = read_dada("x.dada")
    assert data == sent.tobytes()
    assert (keys["UTC_START"], keys["PICOSECONDS"]) == ("1970-01-01-00:00:00", "40000000000")
    assert (keys["TSAMP"], keys["FREQ"], keys["BW"]) == ("40", "2.525", "0.075")
    assert Path("x.dada.gaps.csv").read_text().splitlines()[1:] == ["10,1,0,3,16,16,0,2,1"]


def test_a_signal_keeps_what_has_come_to_several_sockets(bifrost):
    packets = chips_stream(frames())
    with listening(
        bifrost, *CHIPS, "--listen", "127.0.0.1:0", "127.0.0.1:0", "-o", "out.bf"
    ) as capture:
        capture.send(packets[::2])
        capture.send(packets[1::2], socket_number=1)
        assert capture.finish()["packets_good"] == 80
    assert Stream().bytes == frames().tobytes()


def test_a_window_of_over_four_gibibytes_is_counted_whole(bifrost):
    packets = [chips(number, 0, noise(255, 32), nsrc=255) for number in range(3)]
    write_pcap("in.pcap", [ethernet(ipv4(udp(each))) for each in packets])
    sizes = "--nsrc", 255, "--window", 2070, "--memory-limit", "1G"
    error = bifrost.refuses(
        "capture", "--format", "chips", "--pcap", "in.pcap", "-o", "x.dada", *sizes
    )
    assert float(re.search(r"needs ([\d.]+) GiB", error)[1]) > 2070 * 255 * 255 * 32 / 2**30


def test_further_sequences_go_to_numbered_files(bifrost):
    parts = [frames(seed=seed) for seed in range(3)]
    packets = (
        chips_stream(parts[0]) + chips_stream(parts[1], 1040, 200) + chips_stream(parts[2], 0, 200)
    )
    stats = replay(bifrost, packets, *CHIPS, output="x.dada")
    assert [read_dada(name)[1] for name in ("x.dada", "x.1.dada", "x.2.dada")] == [
        part.tobytes() for part in parts
    ]
    assert bifrost.json("info", "x.1.dada")["first_chan_mhz"] == 5
    assert stats["sequences"] == 3
    assert "the setup changes" in stats["stderr"]
    assert "jump back by 0.0432 s" in stats["stderr"]
    assert (
        "x.1.dada is from an earlier run"
        in replay(bifrost, packets[:80], *CHIPS, output="x.dada")["stderr"]
    )


@pytest.mark.parametrize("write", [write_pcap, write_pcapng])
@pytest.mark.parametrize("version", [ipv4, ipv6])
def test_a_recording_may_have_tags_fragments_and_other_traffic(bifrost, write, version):
    sent = frames(nchan=100)
    recorded = []
    for number, packet in enumerate(chips_stream(sent)):
        parts = fragments(version, udp(packet), number, 1448)[:: 1 if number % 2 else -1]
        vlans = [(), (0x8100,), (0x88A8, 0x8100)][number % 3]
        recorded += [ethernet(part, vlans) for part in parts[number == 31 :]]
        recorded.insert(-1, ethernet(ipv4(udp(b"a question", 53))))
        recorded += [ethernet(ipv4(packet, protocol=6)), bytes(12) + b"\x08\x06" + bytes(28)]
    sent[15, :, 1] = 0
    write("in", recorded)
    stats = bifrost.json("capture", *CHIPS, "--pcap", "in", "-o", "out.bf")
    assert Stream().bytes == sent.tobytes()
    assert [stats[f"packets_{kind}"] for kind in ("truncated", "unrelated", "invalid")] == [
        1,
        240,
        0,
    ]


def test_ports_and_filters_choose_among_streams(bifrost):
    streams = {4000: frames(), 4001: frames(seed=1)}
    write_pcap(
        "in",
        [
            ethernet(ipv4(udp(packet, port)))
            for port, sent in streams.items()
            for packet in chips_stream(sent)
        ],
    )
    for port, choice in (4001, ["--port", 4001]), (4000, ["--filter", "dst port 4000"]):
        bifrost("capture", *CHIPS, "--pcap", "in", "-o", "out.bf", *choice)
        assert Stream().bytes == streams[port].tobytes()


def test_a_recording_that_is_cut_short_gives_what_it_has(bifrost):
    write_pcap("in", [ethernet(ipv4(udp(packet))) for packet in chips_stream(frames())])
    Path("in").write_bytes(Path("in").read_bytes()[:-200])
    assert (
        "the rest cannot be read"
        in bifrost("capture", *CHIPS, "--pcap", "in", "-o", "out.bf").stderr
    )
    assert Stream().bytes == frames()[:-1].tobytes()


def test_a_file_of_packets_is_picked_up_again_after_damage(bifrost):
    packets = [
        b"\xde\xc0\xde\x5c"
        + bytes([9 + 128 * (i % 2)])
        + (10 << 16).to_bytes(11)
        + (i // 2 * 40960).to_bytes(8)
        + bytes(8)
        + noise(4096, seed=i).tobytes()
        for i in range(12)
    ]
    Path("a").write_bytes(
        b"half a packet" + b"".join(packets[:5]) + bytes(77) + packets[2][:999] + packets[5]
    )
    Path("b").write_bytes(b"".join(packets[6:]))
    stats = bifrost.json(
        "capture", "--format", "drx", "--nsrc", 2, "--packets", "a", "b", "-o", "out.bf"
    )
    assert (stats["packets_good"], stats["packets_invalid"], stats["sequences"]) == (12, 3, 1)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--format", "chipz", "--pcap", "in"], 2, "did you mean 'chips'"),
        (["--format", "chips"], 2, "--listen"),
        (["--format", "no.yaml", "--pcap", "in"], 1, "no.yaml"),
        (["--format", "chips", "--pcap", "text"], 1, "not a pcap"),
        (["--format", "chips", "--pcap", "short"], 1, "none of the 80 packets"),
        (["--format", "tbn", "--pcap", "in"], 1, "none of the 80 packets was valid tbn"),
        (["--format", "chips", "--pcap", "in", "--filter", "what"], 1, "the filter 'what'"),
        (["--format", "chips", "--pcap", "in", "--stats", "in"], 1, "it is an input"),
        (["--format", "chips", "--pcap", "in", "--port", 5], 1, "was for --port 5"),
        (["--format", "chips", "--packets", "in"], 1, "it is a pcap recording"),
        (["--format", "chips", "--listen", "4000"], 1, "not an address"),
    ],
)
def test_bad_input_is_refused_with_its_cause(bifrost, arguments, code, cause):
    recorded = [ethernet(ipv4(udp(packet))) for packet in chips_stream(frames())]
    write_pcap("in", recorded)
    write_pcap("short", recorded, snap=96)
    Path("text").write_text("some text, and more of it than a header")
    assert cause in bifrost.refuses("capture", "-o", "x.dada", *arguments, code=code)


@pytest.mark.parametrize(("name", "nbits"), [("spead", 8), ("snap2", 4), ("vdif", 8)])
def test_the_simulated_sky_arrives_as_it_would_be_written(bifrost, name, nbits):
    sky = "simulate", *SKY, "--nbits", nbits
    bifrost(*sky, "-o", "direct.npy")
    advice = bifrost(*sky, "--format", name, "-o", "packets").stdout.split("To capture them:")[1]
    with listening(bifrost, *advice.split(), "--listen", "127.0.0.1:0", "-o", "x.dada") as capture:
        bifrost(*sky, "--format", name, "--send", f"127.0.0.1:{capture.ports[0]}", "--reorder", 2)
        assert capture.finish()["packets_missing"] == 0
    bifrost("convert", "x.dada", "-o", "x.npy")
    got, direct = np.load("x.npy"), np.load("direct.npy")
    if name == "vdif":
        got = got.swapaxes(1, 2) - (128 + 128j)
    assert len(got) >= 1024
    assert np.array_equal(got.reshape(-1, 4, 2), direct[: len(got)])
    bifrost(*sky, "-o", "direct.dada")
    info, expected = bifrost.json("info", "x.dada"), bifrost.json("info", "direct.dada")
    for key in "start_utc", "tsamp_s", "first_chan_mhz", "chan_step_mhz":
        assert info[key] == expected[key]


def test_simulated_loss_is_what_a_capture_misses(bifrost):
    sent = bifrost.json(
        "simulate", *SKY, "--format", "snap2", "-o", "packets", "--loss", 0.1, "--reorder", 50
    )
    options = "--format", "snap2", "--nsrc", sent["nsrc"], "--packets", "packets", "-o", "x.dada"
    stats = bifrost.json("capture", *options)
    assert sent["packets_dropped"] == pytest.approx(sent["packets_sent"] / 9, rel=0.1)
    assert (stats["packets_good"], stats["packets_late"]) == (sent["packets_sent"], 0)
    assert stats["packets_missing"] == sent["packets_dropped"]
