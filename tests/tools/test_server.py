"""A pipeline's HTTP server, on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from formats import write_sigproc
from live import HOSTILE, SLOWED, eventually, running
from packets import chips_stream, noise, read_dada

SLOWER = {"block": "slow", "values": {"seconds": 0.06}, "timeout_s": 300}


@pytest.fixture
def live(build):
    with running(build, SLOWED, "--serve", 0) as live:
        yield live


def raw(live, request):
    with socket.create_connection(("127.0.0.1", live.port), timeout=300) as client:
        client.sendall(request)
        return int(client.makefile("rb").readline().split()[1])


def listening_addresses(pid):
    sockets = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket()}
    rows = [
        line.split()
        for name in ("tcp", "tcp6")
        for line in Path("/proc/net", name).read_text().splitlines()[1:]
    ]
    return [
        row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets
    ]


def test_it_is_off_unless_asked_for_and_then_on_loopback(build, tool, live):
    assert listening_addresses(live.pid) == ["0100007F"]
    with running(build, SLOWED, name="quiet") as quiet:
        eventually(lambda: len(tool("like_ps").json()) == 2)
        assert listening_addresses(quiet.pid) == []
    runtime = Path(os.environ["BIFROST_RUNTIME_DIR"])
    live.process.kill()
    live.process.wait()
    assert not any(live.token in path.read_text() for path in runtime.rglob("*") if path.is_file())


def test_promtool_accepts_the_metrics_whatever_the_names(build):
    promtool = shutil.which("promtool") or shutil.which(build / "peers/prometheus/usr/bin/promtool")
    if not promtool:
        pytest.skip("`make promtool` could not get it")
    text = (
        SLOWED + "  - dump: {seconds: 0.01}\n  - capture: {format: chips, listen: '127.0.0.1:0'}\n"
    )
    with running(build, text, "--serve", 0, "--set", f"name={HOSTILE}") as live:
        label = re.escape(
            HOSTILE.replace("\x1b", "\\x1b")
            .replace("\n", "\\x0a")
            .replace("\\", "\\\\")
            .replace('"', '\\"')
        )
        pattern = rf'^bifrost_block_bottleneck\{{pipeline="live",block="{label}"\}} 1$'
        metrics = eventually(
            lambda: re.search(pattern, live.ask("/metrics")[1].decode(), re.M)
        ).string
    checked = subprocess.run(
        [promtool, "check", "metrics"], input=metrics, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")
    series = [line.rsplit(" ", 1)[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    assert (
        'bifrost_block_packets_total{pipeline="live",block="capture_0",outcome="missing"}' in series
    )
    assert 'bifrost_block_reading{pipeline="live",block="dump_0",name="requests"}' in series


def test_a_change_holds_from_the_frame_that_it_is_answered_with(build):
    write_sigproc("ones.fil", np.ones((400_000, 1, 2), np.uint8), tsamp=0.001, tstart=60000.0)
    text = """
blocks:
  - read_sigproc: {filenames: ones.fil, gulp_nframe: 10}
  - throttle: 0.01
  - map: {name: gain, code: out = in * g, constants: {g: 1.0}, dtype: f32}
  - write_npy: {filename: out.npy}
"""
    with running(build, text, "--serve", 0) as live:
        eventually(lambda: live.block("gain")["frames_in"])
        answer = live.json(
            "/change", {"block": "gain", "values": {"constants": {"g": 2.5}}, "timeout_s": 300}
        )
        live.json("/change", {"block": "throttle_0", "values": {"seconds": 0}, "timeout_s": 300})
        assert live.process.wait(300) == 0
    frame = answer["frame"]
    assert frame > 0
    assert np.array_equal(np.load("out.npy")[:, 0, 0], np.where(np.arange(400_000) < frame, 1, 2.5))
    assert Fraction(answer["time"]) == (60000 - 40587) * 86400 + Fraction(frame, 1000)
    assert f'gain: {{"constants":{{"g":2.5}}}} from frame {frame} ' in live.log.read_text()


def test_wrong_changes_are_refused_by_name(live):
    for body, message in [
        (SLOWER | {"block": "slw"}, "did you mean 'slow'?"),
        (SLOWER | {"values": {"second": 1}}, "did you mean 'seconds'?"),
        (SLOWER | {"values": {"seconds": "soon"}}, "expected a number"),
        (SLOWER | {"values": {"seconds": -1}}, "seconds must be from 0 to 3600"),
        (SLOWER | {"timeout": 1}, "did you mean 'timeout_s'?"),
        ({"values": {}}, "block: expected text"),
        (b"{", "not valid JSON"),
        (b"[" * 30_000 + b"]" * 30_000, "nested more than"),
    ]:
        assert message in live.json("/change", body, 400)["error"]
    assert live.block("slow")["live"] == {"seconds": 0.05}
    assert "no dump block" in live.json("/trigger", {"duration_s": 1}, 400)["error"]


def test_triggers_and_a_change_that_meets_no_data(build):
    text = """
server: {listen: ":0", token_file: token}
blocks:
  - capture: {format: chips, nsrc: 2, listen: '127.0.0.1:0'}
  - dump: {path: dumps}
  - quantize: ci8
"""
    Path("token").write_bytes(b"\xef\xbb\xbfa-secret-of-our-own\r\n")
    sent = noise(40, 2, 2, 32)
    with running(build, text) as live, socket.socket(type=socket.SOCK_DGRAM) as sender:
        assert live.token is None
        live.token = "a-secret-of-our-own"
        late = live.json(
            "/change", {"block": "quantize_0", "values": {"scale": 2}, "timeout_s": 0.01}, 503
        )
        assert late["outcome"] == "withdrawn"
        port = int(live.logged(r"listening on [\d.]+:(\d+)")[1])
        for packet in chips_stream(sent, 1_800_000_000 * 25_000):
            sender.sendto(packet, ("127.0.0.1", port))
        request = {"start_utc": "2027-01-15T08:00:00.0002", "duration_s": 0.0004, "name": "../x"}
        assert live.ask("/trigger", request, Authorization="")[0] == 401
        (answer,) = live.json("/trigger", request)
        assert live.block("dump_0")["counters"]["requests"] == 1
    assert (answer["block"], answer["outcome"]) == ("dump_0", "complete")
    assert Path(answer["files"][0]["path"]).parent == Path("dumps").resolve()
    assert read_dada(answer["files"][0]["path"])[1] == sent[5:15].tobytes()


def test_only_the_token_and_only_its_own_page_may_change_it(live):
    own = f"127.0.0.1:{live.port}"
    for headers, status in [
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {live.token[:-1]}x"}, 401),
        ({"Authorization": f"Bearer {live.token}0"}, 401),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
    ]:
        assert live.ask("/change", SLOWER, **headers)[0] == status, headers
        assert live.ask("/status", **headers)[0] == (200 if status == 401 else 403)
    assert live.ask("/change")[0] == 405
    assert live.block("slow")["live"] == {"seconds": 0.05}
    assert live.ask("/change", SLOWER, Origin=f"http://{own}")[0] == 200
    assert live.ask("/status", Host="localhost:9")[0] == 200
    assert live.ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")[0] == 200


def test_requests_have_limits(live):
    post = f"POST /change HTTP/1.1\r\nAuthorization: Bearer {live.token}\r\n".encode()
    body = json.dumps(SLOWER).encode().ljust(65_536)
    assert raw(live, post + b"Content-Length: 65536\r\n\r\n" + body) == 200
    assert raw(live, post + b"Content-Length: 65537\r\n\r\n") == 413
    assert raw(live, post + b"Transfer-Encoding: chunked\r\n\r\n0\r\nA: " + b"x" * 70_000) == 411
    for size, status in ((4000, 200), (4200, 431)):
        assert raw(live, b"GET /?%s HTTP/1.1\r\nA: %s\r\n\r\n" % ((b"x" * size,) * 2)) == status
    assert raw(live, b"GET /" + b"x" * 9000 + b" HTTP/1.1\r\n\r\n") == 431
    assert raw(live, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 2000 + b"\r\n") == 431
    assert raw(live, b"\x16\x03\x01 hello\r\n\r\n") == 400
    assert raw(live, b"GET /../../etc/passwd HTTP/1.1\r\n\r\n") == 404


def test_idle_clients_keep_nobody_waiting(live):
    idlers = [socket.create_connection(("127.0.0.1", live.port)) for _ in range(200)]
    try:
        assert live.json("/status")["name"] == "live"
        live.stop()
    finally:
        for idler in idlers:
            idler.close()


def test_a_weak_token_or_a_taken_port_is_an_error(bifrost, live):
    simulate = "simulate", "-o", "x.raw", "--serve"
    assert "cannot serve there" in bifrost(*simulate, live.port, code=1).stderr
    assert (
        "at least 16"
        in bifrost(*simulate, 0, code=1, env=os.environ | {"BIFROST_TOKEN": "abc"}).stderr
    )
