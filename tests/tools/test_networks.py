"""Two network namespaces of the test's own, joined by a virtual cable."""

import json
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from hosts import Host
from packets import Stream, chips_stream, dada_start, listening, noise, read_dada

SKY = "simulate", "--duration", 0.008192, "--centre", 50, "--bandwidth", 4, "--nchan", 4
SENDER = """
import socket, sys
content, size = open("packets", "rb").read(), int(sys.argv[1])
out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for start in range(0, len(content), size):
    out.sendto(content[start : start + size], ("10.99.0.2", 4000))
"""


@pytest.fixture
def hosts():
    near, far = Host(), Host()
    near.configure(f"link add wire type veth peer name wire netns {far.holder.pid}")
    # Known neighbours, so that no packet waits for an address to be looked up.
    for number, host in enumerate([near, far], 1):
        host.configure(
            f"link set wire address 02:00:00:00:00:0{number} up",
            f"address add 10.99.0.{number}/24 dev wire",
            f"address add fd99::{number}/64 dev wire nodad",
            *(
                f"neighbour add {net}{3 - number} lladdr 02:00:00:00:00:0{3 - number} dev wire"
                for net in ("10.99.0.", "fd99::")
            ),
        )
    yield near, far
    for host in near, far:
        host.holder.communicate()


def test_the_counters_equal_the_loss_and_each_dump_the_bytes_sent(bifrost, hosts):
    near, far = hosts
    far(
        "nft",
        "-f",
        "-",
        input="""
        table inet loss { chain in {
            type filter hook input priority 0
            udp dport 4000 numgen inc mod 10 == 4 counter drop
        }; }""",
    )
    first = 1_800_000_000 * 25_000
    sent = noise(3000, 8, 3, 32)
    packets = chips_stream(sent, first, 4000)
    is_lost = [number % 10 == 4 for number in range(len(packets))]
    for number in range(4, len(packets), 10):
        sent[number // 3, :, number % 3] = 0
    ranges = {"past": (100, 900), "across": (700, 2200), "future": (2100, 2999)}

    def send(part):
        Path("packets").write_bytes(b"".join(part))
        near(sys.executable, "-c", SENDER, len(packets[0]))

    options = "--format", "chips", "--nsrc", 3, "--listen", "10.99.0.2:4000", "-o", "out.bf"
    with listening(bifrost, *options, "--dump-to", "dumps", prefix=far.prefix) as capture:
        send(packets[:4500])
        for name, (begin, end) in reversed(ranges.items()):
            when = (
                "--start",
                f"1800000000.{40 * begin:06}",
                "--duration",
                f"{40 * (end - begin)}e-6",
            )
            bifrost(
                "trigger", capture.pid, *when, "--name", name, *["--no-wait"] * (name != "past")
            )
        send(packets[4500:])
        stats = capture.finish()

    assert f"counter packets {stats['packets_missing']} " in far("nft", "list", "ruleset")
    assert (stats["packets_good"], stats["packets_missing"], stats["kernel_drops"]) == (
        8100,
        900,
        0,
    )
    assert Stream().bytes == sent.tobytes()
    for name, (begin, end) in ranges.items():
        keys, data = read_dada(f"dumps/{name}.dada")
        assert data == sent[begin:end].tobytes()
        assert dada_start(keys) == Fraction(first + begin, 25_000)
        rows = [row.split(",") for row in Path(f"dumps/{name}.dada.gaps.csv").read_text().split()]
        flagged = sorted(3 * (begin + int(row[0])) + int(row[4]) // 16 for row in rows[1:])
        assert flagged == [number for number in range(3 * begin, 3 * end) if is_lost[number]]
        assert json.loads(Path(f"dumps/{name}.json").read_text())["outcome"] == "complete"


@pytest.mark.parametrize("group", ["239.9.9.9:4000", "[ff05::99]:4000"])
def test_multicast(bifrost, hosts, group):
    near, far = hosts
    bifrost(*SKY, "-o", "direct.bf")
    options = "--format", "spead", "--listen", group, "--interface", "wire", "-o", "out.bf"
    with listening(bifrost, *options, prefix=far.prefix) as capture:
        near(bifrost.program, *SKY, "--send", group, "--interface", "wire")
        capture.finish()
    assert Stream().bytes == Stream("direct.bf").bytes


# The cable's MTU cuts the larger packets into fragments, and passes runs of the smaller as one.
@pytest.mark.parametrize("name", ["spead", "spead_1024"])
@pytest.mark.parametrize(
    ("address", "interface"), [("10.99.0.2:4000", "wire"), ("[fd99::2]:4000", "any")]
)
def test_tcpdump_and_libpcap_see_what_a_socket_does(bifrost, hosts, name, address, interface):
    near, far = hosts
    bifrost(*SKY, "-o", "direct.bf")
    expected = Stream("direct.bf").bytes
    words = (
        "tcpdump",
        "-i",
        interface,
        "-Z",
        "root",
        "-B",
        "65536",
        "-U",
        "--immediate-mode",
        "-w",
        "in.pcap",
        "--print",
        "-lnq",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        subprocess.Popen([*far.prefix, *words], text=True, **pipes) as tcpdump,
        listening(
            bifrost, "--format", "spead", "--listen", address, "-o", "socket.bf", prefix=far.prefix
        ) as capture,
        listening(
            bifrost,
            "--format",
            "spead",
            "--sniff",
            interface,
            "-o",
            "sniffed.bf",
            prefix=far.prefix,
        ) as sniffer,
    ):
        try:
            next(line for line in tcpdump.stdout if "listening" in line)
            near(bifrost.program, *SKY, "--format", name, "--send", address)
            near("bash", "-c", "echo end > /dev/udp/10.99.0.2/4999")
            next(line for line in tcpdump.stdout if ".4999:" in line)
        finally:
            tcpdump.send_signal(signal.SIGINT)
        capture.finish()
        sniffer.finish()
    bifrost("capture", "--format", "spead", "--pcap", "in.pcap", "-o", "replayed.bf")
    for output in "socket.bf", "sniffed.bf", "replayed.bf":
        assert Stream(output).bytes == expected, output
