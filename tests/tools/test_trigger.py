"""`bifrost trigger`, against a capture in another process."""

import json
import os
import resource
import signal
import socket
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from packets import chips_stream, dada_start, listening, noise, read_dada

FIRST = 1_800_000_000 * 25_000
SENT = noise(200, 2, 2, 32)
PACKETS = chips_stream(SENT, FIRST, 4000)
CAPTURE = "--format", "chips", "--nsrc", 2, "--listen", "127.0.0.1:0", "--dump-to", "dumps"


def span(begin, end):
    return "--start", f"1800000000.{40 * begin:06}", "--duration", f"{40 * (end - begin)}e-6"


def assert_dump(answer, begin, end):
    (file,) = answer["files"]
    keys, data = read_dada(file["path"])
    assert data == SENT[begin:end].tobytes()
    assert dada_start(keys) == Fraction(FIRST + begin, 25_000)


def test_the_past_and_the_future(bifrost):
    with listening(bifrost, *CAPTURE) as capture:
        capture.send(PACKETS[:200])
        (past,) = bifrost.json("trigger", capture.pid, *span(7, 100), "--note", "snr=9 = high")
        assert_dump(past, 7, 100)
        assert json.loads(Path(past["record"]).read_text())["request"]["notes"] == {
            "snr": "9 = high"
        }
        assert_dump(bifrost.json("trigger", capture.pid, "--last", 0.0004)[0], 90, 100)

        bifrost("trigger", capture.pid, *span(50, 150), "--name", "../later", "--no-wait")
        capture.send(PACKETS[200:])
        capture.await_line("later.json: complete")
        assert_dump(json.loads(Path("dumps/___later.json").read_text()), 50, 150)

        result = bifrost(
            "trigger", capture.pid, "--start", "2027-01-15T07:59:59", "--duration", 1.004, code=1
        )
        assert (
            "missing  2027-01-15T07:59:59.000000000 to 2027-01-15T08:00:00.000000000"
            in result.stdout
        )
        capture.finish()
    assert not list(Path(os.environ["BIFROST_RUNTIME_DIR"]).glob("bifrost-*"))


def test_a_stop_answers_what_is_still_waiting(bifrost):
    with listening(bifrost, *CAPTURE) as capture:
        capture.send(PACKETS[:200])
        bifrost("trigger", capture.pid, *span(80, 150), "--name", "cut", "--no-wait")
        bifrost("trigger", capture.pid, *span(0, 100))
        capture.finish()
    record = json.loads(Path("dumps/cut.json").read_text())
    assert_dump(record, 80, 100)
    assert (record["outcome"], record["missing"][0]["reason"]) == ("partial", "stream ended")


def test_a_stream_that_stands_still_leaves_no_request_unanswered(bifrost):
    with listening(bifrost, *CAPTURE, "--dump-timeout", 0.2) as capture:
        assert "has had no frames" in bifrost("trigger", capture.pid, "--last", 1, code=1).stderr
        capture.send(PACKETS[:200])
        while (
            "complete"
            not in subprocess.run(
                [bifrost.program, "trigger", str(capture.pid), *span(99, 100)],
                capture_output=True,
                text=True,
            ).stdout
        ):
            pass
        (answer,) = json.loads(
            bifrost("trigger", capture.pid, *span(80, 150), "--json", code=1).stdout
        )
        assert_dump(answer, 80, 100)
        assert answer["missing"][0]["reason"] == "stream stalled"


def test_sets_that_wait_for_a_lost_packet_reach_a_dump_once_the_stream_stops(bifrost):
    with listening(bifrost, *CAPTURE, "--dump-timeout", 600) as capture:
        capture.process.send_signal(signal.SIGSTOP)
        capture.send(PACKETS[:21] + PACKETS[22:200])
        capture.process.send_signal(signal.SIGCONT)
        assert_dump(bifrost.json("trigger", capture.pid, *span(50, 100))[0], 50, 100)


def test_a_full_disk_fails_the_request_and_not_the_capture(bifrost):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    with listening(bifrost, *CAPTURE, preexec_fn=limit_files) as capture:
        capture.send(PACKETS[:200])
        bifrost("trigger", capture.pid, *span(0, 1))
        resource.prlimit(capture.pid, resource.RLIMIT_FSIZE, (8000, 8000))
        (answer,) = json.loads(
            bifrost("trigger", capture.pid, *span(0, 100), "--json", code=1).stdout
        )
        assert (answer["outcome"], answer["missing"][0]["reason"]) == ("failed", "not written")
        assert "File too large" in answer["error"]
        capture.send(PACKETS[200:])
        assert_dump(bifrost.json("trigger", capture.pid, *span(190, 200))[0], 190, 200)
        assert capture.finish()["packets_good"] == 400


def test_only_the_same_user_reaches_the_socket(bifrost):
    with listening(bifrost, *CAPTURE) as capture:
        (folder,) = Path(os.environ["BIFROST_RUNTIME_DIR"]).glob("bifrost-trigger-*")
        assert folder.stat().st_mode & 0o077 == 0
        if os.geteuid() != 0:
            pytest.skip("only root can be another user")
        for path in folder, folder / "socket":
            path.chmod(0o777)
        os.chdir(folder)
        with socket.socket(socket.AF_UNIX) as client:
            os.seteuid(65534)
            try:
                client.connect("socket")
            finally:
                os.seteuid(0)
            assert client.recv(100) == b""
        assert capture.process.poll() is None


def test_a_garbled_request_is_answered(bifrost):
    with listening(bifrost, *CAPTURE):
        os.chdir(next(Path(os.environ["BIFROST_RUNTIME_DIR"]).glob("bifrost-trigger-*")))
        for text in b"{", b'{"duration": 1}', b"[" * 30_000, b'{"start": "1/0"}':
            with socket.socket(socket.AF_UNIX) as client:
                client.connect("socket")
                client.sendall(text + b"\n")
                assert json.loads(client.makefile().readlines()[1])["outcome"] == "refused"


def test_a_trigger_that_reaches_nothing_says_why(bifrost):
    assert "has no dump block" in bifrost.refuses("trigger", os.getpid(), "--last", 1)
    assert "--duration" in bifrost.refuses("trigger", os.getpid(), "--start", 5, code=2)
    with subprocess.Popen(["true"]) as ended:
        pass
    assert "there is no process" in bifrost.refuses("trigger", ended.pid, "--last", 1)
