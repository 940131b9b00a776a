"""Rings that processes share, and what happens when one of them is killed."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from live import eventually, running

SKY = "simulate: {voltages: false, nchan: 1024, frame_nsample: 64, duration_s: %s, gulp_nframe: 64}"
WRITER = f"blocks:\n  - {SKY}\n  - share: {{ring_name: sky, %s}}\n"
ENDLESS = WRITER % ("1e6", "")
READER = "blocks:\n  - attach: {ring_name: sky, timeout_s: 300}\n  - %s\n"
DISCARD = "write_dada: {filename: /dev/null}"


@pytest.fixture
def name():
    return Path(os.environ["BIFROST_RUNTIME_DIR"], f"bifrost-ring-{os.geteuid()}-sky")


@pytest.fixture
def first_ring(tool):
    def look(process):
        shown = [each for each in tool("like_ps").json() if each["pid"] == process.pid]
        return (
            shown[0]["pipelines"][0]["rings"][0] if shown else {"readers": [], "written_nbyte": 0}
        )

    return look


def test_two_readers_get_all_of_a_stream_with_no_copy(build, bifrost, name):
    text = WRITER % (70, "await_readers: 2") + "  - write_npy: {filename: direct.npy}\n"
    with (
        running(build, READER % "write_npy: {filename: 1.npy}", "--json", name="1") as first,
        running(build, READER % "write_npy: {filename: 2.npy}", name="2") as second,
        running(build, text) as writer,
    ):
        assert [each.process.wait(300) for each in (first, second, writer)] == [0, 0, 0]
    assert np.load("direct.npy").nbytes > 64 << 20
    for file in "1.npy", "2.npy":
        assert np.array_equal(np.load(file), np.load("direct.npy"))
    assert json.loads(first.log.read_text())["blocks"][0]["counters"]["frames_copied"] == 0
    assert not name.exists()


def test_a_killed_reader_never_stalls_the_writer(build, tool, first_ring):
    with (
        running(build, ENDLESS) as writer,
        running(build, READER % "throttle: 3600", name="stuck") as reader,
    ):
        eventually(lambda: any(each["holds_writer"] for each in first_ring(writer)["readers"]))
        assert f"(PID {reader.pid})" in tool("like_top")("--once", writer.pid).stdout
        held = first_ring(writer)
        reader.process.kill()
        eventually(
            lambda: (
                first_ring(writer)["written_nbyte"]
                > held["written_nbyte"] + 4 * held["capacity_nbyte"]
            )
        )
        writer.stop()


def test_a_killed_writer_ends_its_readers_with_an_error_and_frees_its_name(build, first_ring, name):
    with (
        running(build, READER % "write_npy: {filename: cut.npy}", name="reader") as reader,
        running(build, ENDLESS.replace("  - share", "  - throttle: 0.05\n  - share")) as writer,
    ):
        eventually(lambda: first_ring(reader)["written_nbyte"])
        writer.process.kill()
        assert reader.process.wait(300) == 1
    assert f"process {writer.pid}, has gone without ending its stream" in reader.log.read_text()
    assert not list(Path().glob("*cut.npy*"))

    assert name.exists()
    with (
        running(build, READER % DISCARD, name="reader") as reader,
        running(build, WRITER % (1, "await_readers: 1")) as writer,
    ):
        assert reader.process.wait(300) == writer.process.wait(300) == 0


def test_a_reader_can_be_stopped_while_its_writer_is_frozen(build, first_ring):
    with running(build, ENDLESS) as writer, running(build, READER % DISCARD, name="r") as reader:
        eventually(lambda: first_ring(reader)["written_nbyte"])
        writer.process.send_signal(signal.SIGSTOP)
        reader.stop()


def may_connect(path, group):
    folder = os.open(path.parent, os.O_PATH)
    code = f"import os, socket; os.fchdir({folder}); socket.socket(1).connect({path.name!r})"
    identity = {"user": 65534, "group": group, "extra_groups": []}
    words = [sys.executable, "-c", code]
    result = subprocess.run(words, capture_output=True, text=True, pass_fds=[folder], **identity)
    os.close(folder)
    assert result.returncode == 0 or "PermissionError" in result.stderr, result.stderr
    return result.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="it needs the right to act as another user")
@pytest.mark.parametrize(
    ("option", "admitted"),
    [
        ("", [False, False]),
        ("access: 'group:4242'", [True, False]),
        ("access: all", [True, True]),
    ],
)
def test_only_the_owner_has_access_unless_told_otherwise(build, name, option, admitted):
    name.parent.chmod(0o755)
    with running(build, WRITER % ("1e6", f"await_readers: 1, {option}"), umask=0) as writer:
        writer.logged("waiting for a reader")
        assert [may_connect(name, group) for group in (4242, 65534)] == admitted


def framed(fields):
    text = json.dumps(fields).encode()
    return struct.pack("II", len(text), 0) + text


@contextmanager
def unix_socket(path):
    with socket.socket(socket.AF_UNIX) as end:
        folder = os.open(path.parent, os.O_PATH)
        end.settimeout(300)
        yield end, f"/proc/self/fd/{folder}/{path.name}"
        os.close(folder)


def test_a_reader_refuses_another_layout(build, name):
    with unix_socket(name) as (server, address):
        server.bind(address)
        server.listen()
        with running(build, READER % DISCARD) as reader, server.accept()[0] as line:
            line.sendall(framed({"version": 2}))
            assert reader.process.wait(300) == 1
    assert "has layout 2, but this Bifrost reads layout 1" in reader.log.read_text()


def test_the_writer_outlasts_readers_of_another_layout_or_none(build, name):
    with running(build, WRITER % (1, "await_readers: 1")) as writer:
        writer.logged("waiting for a reader")
        answers = []
        for message in framed({"version": 2}), b"GET / HTTP/1.0\r\n\r\n", framed([]):
            with unix_socket(name) as (client, address):
                client.connect(address)
                client.sendall(message)
                answers.append(client.recv(1000))
        assert b'"failed":true,"version":1' in answers[0]
        assert answers[1:] == [b"", b""]
        with running(build, READER % DISCARD, name="reader") as reader:
            assert reader.process.wait(300) == writer.process.wait(300) == 0


def test_a_check_takes_no_name_and_attaches_only_when_told_to_listen(build, bifrost, name):
    Path("writer.yaml").write_text(WRITER % (1, "await_readers: 1"))
    Path("reader.yaml").write_text(READER % DISCARD)
    assert bifrost.json("run", "writer.yaml", "--check")["complete"]
    assert not bifrost.json("run", "reader.yaml", "--check")["complete"]
    assert not name.exists()
    with running(build, ENDLESS):
        assert bifrost.json("run", "reader.yaml", "--check", "--listen")["complete"]
