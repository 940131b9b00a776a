"""like_top, like_bmon, like_ps, like_pmap and pipeline2dot, beside pipelines in other processes."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest
from live import HOSTILE, SLOWED, eventually, running
from packets import chips_stream, noise

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root to be another user")


@pytest.fixture
def runtime():
    return Path(os.environ["BIFROST_RUNTIME_DIR"])


def await_bottleneck(tool, pid, name):
    def look():
        found = [each["pipelines"] for each in tool("like_top").json() if each["pid"] == pid]
        flows = found and found[0][0]["blocks"][-1]["ngulp"] > 0
        return flows and found[0][0]["bottleneck"] == name and found[0]

    (pipeline,) = eventually(look)
    return pipeline


def drawn(dot):
    """The texts of the nodes, and of the edges by their ends, as Graphviz renders them."""
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert svg.stderr == ""
    found = {"node": {}, "edge": {}, "cluster": {}}
    for group in ElementTree.fromstring(svg.stdout).findall(".//{*}g"):
        texts = [text.text.replace("\xa0", " ").strip() for text in group.findall("{*}text")]
        found.get(group.get("class"), {})[group.find("{*}title").text] = texts
    names = {key: texts[0] if texts else "" for key, texts in found["node"].items()}
    edges = {
        tuple(names[end] for end in key.split("->")): texts for key, texts in found["edge"].items()
    }
    return {names[key]: texts for key, texts in found["node"].items()}, edges, len(found["cluster"])


def test_every_monitor_names_the_slow_block(tool, build):
    with running(build, SLOWED) as live:
        pipeline = await_bottleneck(tool, live.pid, "slow")
        assert [block["thread"] for block in pipeline["blocks"]] == [0] * 5 + [1, 2]
        top = eventually(
            lambda: re.search(
                r"Bottleneck: slow, \d+% busy\n.*", tool("like_top")(live.pid).stdout, re.S
            )
        )[0]
        assert re.search(r"^> slow ", top, re.M)
        assert re.search(
            r"^  \S simulate_0 .*\n  \S fft_0\+detect_0\+accumulate_0 .*\n  \S quantize_0 ",
            top,
            re.M,
        )
        assert "Nothing lost" in top
        eventually(
            lambda: (
                tool("like_top")("--sort", "process").stdout.splitlines()[4].startswith("> slow")
            )
        )

        nodes, edges, ncluster = eventually(
            lambda: (
                (seen := drawn(tool("pipeline2dot")(live.pid).stdout))[0]["slow"][-1]
                == "bottleneck"
                and seen
            )
        )
        assert (len(nodes), len(edges), ncluster) == (7, 6, 1)
        assert edges["quantize_0", "slow"][0] == "i16 [time, freq=4, fine_time=64, pol=1]"

        listing = tool("like_ps")().stdout
        assert "run live.yaml" in listing
        assert 'slow live: {"seconds":0.05}' in listing
        assert re.search(r'slow setup: \{"gulp_nframe":\d+\}', listing)

        (process,) = tool("like_pmap").json(live.pid)
        rings = sum(ring["capacity_nbyte"] for ring in process["pipelines"][0]["rings"])
        assert process["memory"]["mirrored rings"]["resident_nbyte"] == pytest.approx(
            rings, rel=0.01
        )
        assert re.search(r"^quantize_0 +system +\d", tool("like_pmap")(live.pid).stdout, re.M)


def test_a_block_that_is_overrun_shows_as_losing_data_but_a_scope_does_not(tool, build):
    text = """
blocks:
  - simulate: {voltages: false, frame_nsample: 1, duration_s: 1e6}
  - scope: {buffer_factor: 1}
  - throttle: {name: late, seconds: 0.2, guarantee: false}
"""
    with running(build, text) as live:
        eventually(
            lambda: re.search(
                rf"PID {live.pid}.*\nLOSING DATA: \d+ frames at late\n",
                tool("like_top")().stdout,
                re.S,
            )
        )
        (pipeline,) = tool("like_top").json()[0]["pipelines"]
        assert {
            reader["block"]: reader["guaranteed"] for reader in pipeline["rings"][0]["readers"]
        } == {"scope_0": False, "late": False}


def test_packets_and_their_loss(tool, build, runtime):
    text = "blocks: [capture: {format: chips, nsrc: 2, listen: '127.0.0.1:0', window: 4}]"
    packets = chips_stream(noise(50, 2, 2, 32))
    with running(build, text) as live, socket.socket(type=socket.SOCK_DGRAM) as sender:
        port = int(live.logged(r"listening on [\d.]+:(\d+)")[1])
        for packet in packets[:40] + packets[43:]:
            sender.sendto(packet, ("127.0.0.1", port))
        (seen,) = eventually(
            lambda: [
                each
                for each in tool("like_bmon").json()
                if each["counters"]["packets_good"] == 97
                and each["counters"]["packets_missing"] == 3
            ]
        )
        assert (seen["pid"], seen["way"], seen["total_loss"]) == (live.pid, "in", 0.03)
        assert re.search(
            r"^capture_0 +in .* 3\.00% +97 +3 +0", tool("like_bmon")("--once").stdout, re.M
        )
        assert "3 packets at capture_0" in tool("like_top")().stdout
        stats = runtime / f"bifrost/{live.pid}/udp_capture/stats"
        eventually(stats.exists)
        eventually(lambda: f"ngood_bytes : {97 * 64}\n" in stats.read_text())
        eventually(lambda: f"nmissing_bytes : {3 * 64}\n" in stats.read_text())


def test_a_capture_that_is_held_back_shows_what_the_kernel_drops(tool, build):
    text = """
blocks:
  - capture: {format: chips, nsrc: 2, listen: '127.0.0.1:0', socket_nbyte: 100K}
  - throttle: {name: stuck, seconds: 3600, buffer_factor: 1}
"""
    frames = noise(200, 30, 2, 32)
    with running(build, text) as live, socket.socket(type=socket.SOCK_DGRAM) as sender:
        port = int(live.logged(r"listening on [\d.]+:(\d+)")[1])
        eventually(tool("like_top").json)
        firsts = iter(range(0, 1_000_000, len(frames)))

        def send_and_look():
            for packet in chips_stream(frames, next(firsts)):
                sender.sendto(packet, ("127.0.0.1", port))
            (process,) = tool("like_top").json(live.pid)
            return process["pipelines"][0]["blocks"][0]

        held = eventually(lambda: (seen := send_and_look())["recent"]["reserve"] > 0.99 and seen)
        eventually(lambda: send_and_look()["lost"] > held["lost"] + 400)
        assert "Bottleneck: stuck" in tool("like_top")().stdout


def test_loss_still_shows_after_drops_that_took_a_new_sequence(build):
    text = """
blocks: [capture: {format: chips, nsrc: 2, listen: '127.0.0.1:0', socket_nbyte: 200K, window: 4}]
"""
    with (
        running(build, text, "--serve", 0) as live,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        port = int(live.logged(r"listening on [\d.]+:(\d+)")[1])

        def send(first, count, left_out=()):
            for i, packet in enumerate(chips_stream(noise(count, 2, 2, 32), first)):
                if i not in left_out:
                    sender.sendto(packet, ("127.0.0.1", port))

        def await_counter(name, least):
            return eventually(
                lambda: (seen := live.block("capture_0"))["counters"][name] >= least and seen
            )

        live.process.send_signal(signal.SIGSTOP)
        send(1000, 2000)
        live.process.send_signal(signal.SIGCONT)
        drops = await_counter("kernel_drops", 100)["counters"]["kernel_drops"]
        await_counter("packets_good", 4000 - drops)
        send(900_000, 40)
        before = await_counter("packets_good", 4080 - drops)
        send(900_040, 40, left_out=(10, 11, 12))
        after = await_counter("packets_missing", before["counters"]["packets_missing"] + 3)
        assert (before["lost"], after["lost"]) == (drops, drops + 3)


@contextmanager
def terminal(command, width=100, height=30):
    # Relative, because a socket's path must be short.
    def tmux(*words):
        return subprocess.run(
            ["tmux", "-S", "tmux", "-f", "/dev/null", "-u", *words],
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    script = (
        f"LC_ALL=C.UTF-8 {shlex.join(map(str, command))}; echo ended with $?; stty -a; sleep 600"
    )
    tmux("new-session", "-d", "-x", str(width), "-y", str(height), script)
    try:
        yield tmux
    finally:
        tmux("kill-server")


def await_screen(tmux, pattern):
    return eventually(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.S | re.M)).string


def test_like_top_in_a_terminal(build):
    with terminal([build / "bin/like_top", "-d", "0.1"]) as tmux:
        await_screen(tmux, "No pipeline is running")
        with running(build, SLOWED) as live:
            await_screen(
                tmux, r"Bottleneck: slow.*┌ simulate_0.*│ fft_0\+detect_0.*└ quantize_0.*^> slow"
            )
            eventually(
                lambda: re.search(r"\x1b\[(1;)?33m(\x1b\[\d+m)*> slow", tmux("capture-pane", "-pe"))
            )
            tmux("send-keys", "l")
            await_screen(tmux, r"LOST\n> slow.*\[load\]")
            tmux("send-keys", "l")
            await_screen(tmux, r"^> slow[^\n]*\n  RING")

            tmux("resize-window", "-x", "60", "-y", "8")
            screen = await_screen(tmux, r"BLOCK[^\n]* LOST\n.*^more below")
            assert "MS/GULP" not in screen
            tmux("send-keys", "End")
            await_screen(tmux, r"RING.*^q quit")
            tmux("resize-window", "-x", "100", "-y", "30")

            live.process.send_signal(signal.SIGSTOP)
            await_screen(tmux, "STALE: it has said nothing for")
        await_screen(tmux, "No pipeline is running")
        tmux("send-keys", "q")
        assert " echo " in await_screen(tmux, r"ended with 0.* icanon .*extproc")


def test_like_bmon_in_a_terminal(build):
    text = "blocks: [capture: {format: chips, listen: '127.0.0.1:0'}]"
    with running(build, text), terminal([build / "bin/like_bmon", "-d", "0.1"], 80) as tmux:
        await_screen(tmux, r"LOSS NOW.*^capture_0 .*no good packets are coming")
        tmux("send-keys", "q")
        await_screen(tmux, "ended with 0")


def test_text_stays_text(tool, build, runtime):
    name = HOSTILE + "/../../x"
    with running(build, SLOWED, "--set", f"name={name}") as live:
        await_bottleneck(tool, live.pid, name)
        spelled = name.replace("\x1b", "\\x1b").replace("\n", "\\x0a")
        for monitor in ("like_top", "like_ps", "like_pmap"):
            text = tool(monitor)().stdout
            assert spelled in text
            assert "\x1b" not in text
        assert spelled in drawn(tool("pipeline2dot")(live.pid).stdout)[0]
        eventually(lambda: len(list(runtime.glob(f"bifrost/{live.pid}/live/*/perf"))) == 7)
        with terminal([build / "bin/like_top"], 200) as tmux:
            await_screen(tmux, re.escape(f"> {spelled}"))


def test_a_killed_run_is_not_shown_and_the_next_clears_it_away(tool, build, runtime):
    with running(build, SLOWED) as first:
        await_bottleneck(tool, first.pid, "slow")
    assert len(list(runtime.glob(f"bifrost-status-{first.pid}-*"))) == 1
    assert tool("like_ps")().stdout == "No pipeline is running.\n"
    assert tool("like_top").refuses(first.pid).endswith(f"there is no process {first.pid}")
    with running(build, SLOWED) as second, running(build, SLOWED, name="other") as third:
        for live in (second, third):
            await_bottleneck(tool, live.pid, "slow")
        assert [each["pid"] for each in tool("like_ps").json()] == sorted([second.pid, third.pid])
        second.stop()
        third.stop()
    assert [path.name for path in runtime.rglob("*")] == ["bifrost"]


@pytest.mark.parametrize("obstacle", ["link", "file", pytest.param("taken", marks=needs_root)])
def test_what_others_have_left_harms_nothing(tool, build, runtime, obstacle):
    Path("precious").mkdir()
    Path("precious/kept").touch()

    def obstruct():
        root = runtime / "bifrost"
        if obstacle == "link":
            root.symlink_to(Path("precious").resolve())
        elif obstacle == "file":
            root.touch()
        else:
            (root / str(os.getpid())).mkdir(parents=True)
            os.chown(root / str(os.getpid()), NOBODY, NOBODY)

    with running(build, SLOWED, preexec_fn=obstruct) as live:
        await_bottleneck(tool, live.pid, "slow")
        (own,) = runtime.glob("bifrost-status-*")
        eventually((own / "logs/live/slow/perf").exists)
        os.mkfifo(own / "pipe.json")
        (own / "zeros.json").symlink_to("/dev/zero")
        (own / "cut.json").write_text((own / "pipeline.json").read_text()[:99])
        (own / "odd.json").write_text(
            json.dumps({"version": 1, "log_folders": [], "pipeline": {"blocks": 7}})
        )
        await_bottleneck(tool, live.pid, "slow")
        live.stop()
    assert "warning" not in live.log.read_text()
    assert os.listdir("precious") == ["kept"]


def test_blocks_that_have_only_the_originals_logs_are_shown(tool, runtime):
    logs = {
        "Pipeline_0/reader/perf": "acquire_time : -1\nreserve_time : 0.09\nprocess_time : 0.01\n",
        "Pipeline_0/reader/out": "nring : 1\nring0 : raw\n",
        "Pipeline_0/beamformer/perf": "acquire_time : 0.01\nprocess_time : 0.09\n",
        "Pipeline_0/beamformer/in": "nring : 1\nring0 : raw\n",
        "Pipeline_0/beamformer/bind": "ncore : 1\ncore0 : 5\nngpu : 1\ngpu0 : 1\n",
        "rings/raw": "space : cuda\nstride : 1048576\nnringlet : 2\n",
        "udp_capture/stats": "ngood_bytes : 90\nnmissing_bytes : 10\nnvalid : 9\nnvalid_bytes : 90",
    }
    for name, text in logs.items():
        path = runtime / f"bifrost/{os.getpid()}/{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert re.search(r"^> beamformer +5 +1 +90% .* 90\.000", tool("like_top")().stdout, re.M)
    assert tool("like_bmon").json()[0]["total_loss"] == 0.1
    assert drawn(tool("pipeline2dot")(os.getpid()).stdout)[1] == {
        ("reader", "beamformer"): ["cuda ring, 2.0 MiB"]
    }
    # From before this process started, they are those of an earlier one with its id.
    for path in runtime.rglob("*"):
        os.utime(path, (1, 1))
    assert tool("like_top").json() == []


def test_the_graph_of_a_file_has_every_edge(tool):
    Path("p.yaml").write_text("""
variables: {nchan: 4}
blocks:
  - simulate: {name: sky, voltages: false, nchan: $nchan}
  - copy: {name: up, space: cuda}
  - branch: [copy: {name: down, space: cuda_host}, write_npy: {name: file, filename: x.npy}]
  - quantize: {name: left, dtype: f32}
  - map: {name: both, code: out = a + b, inputs: [a, b], from: [left, up]}
""")
    dot = tool("pipeline2dot")("p.yaml", "--set", "nchan=8").stdout
    _, edges, ncluster = drawn(dot)
    assert set(edges) == {
        ("sky", "up"),
        ("up", "down"),
        ("down", "file"),
        ("up", "left"),
        ("left", "both"),
        ("up", "both"),
        ("both", ""),
    }
    assert edges["sky", "up"] == ["f32 [time, pol=1, freq=8]"]
    assert ncluster == 1
    colours = dict(re.findall(r"(\w+) ring[^=]*color=(\w+)", dot))
    assert colours == {"cuda": "forestgreen", "cuda_host": "darkorange"}
    assert os.listdir() == ["p.yaml"]


def test_a_file_whose_input_is_missing_still_has_a_graph(tool, root):
    result = tool("pipeline2dot")(
        root / "docs/examples/pipelines/search.yaml", "--set", "input=absent.fil"
    )
    assert "the graph lacks shapes" in result.stderr
    assert list(drawn(result.stdout)[1]) == [("read_file_0", "clean_0"), ("clean_0", "search_0")]
