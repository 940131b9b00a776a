"""Runs a live pipeline through rounds of every mishap. Nothing may go astray or pile up.

soak.py BUILD SECONDS
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

from live import eventually, running
from telescope import NSOURCE, RATE, Telescope, check_recording

# With GRO, the kernel would count a run of dropped packets as one.
PIPELINE = f"""
server: 0
blocks:
  - capture:
      {{name: capture, format: chips, nsrc: {NSOURCE}, sample_rate: {RATE}, listen: "127.0.0.1:0",
        gro: false, socket_nbyte: 1M}}
  - write_dada: {{name: recorder, path: disk/stream, keep_partial: true, buffer_nbyte: 2M}}
  - dump: {{name: dump, from: capture, path: disk/dumps, seconds: 2}}
  - detect: {{mode: stokes_i, from: capture}}
  - reduce: {{axis: station}}
  - merge_axes: {{axis1: station, axis2: pol, label: pol}}
  - scope: {{name: scope}}
  - clean: {{name: clean}}
  - search: {{path: disk/found, max_dm: 0.001, min_snr: 50}}
"""
RECEIVED = "packets_good", "packets_late", "packets_duplicate", "packets_invalid", "kernel_drops"


class Soak:
    def __init__(self, build, live):
        self.build, self.live = build, live
        self.telescope = Telescope(int(live.logged(r"listening on [\d.]+:(\d+)")[1]))
        self.nrecorded, self.outcomes = 0, Counter()

    def command(self, name, *arguments):
        words = [self.build / "bin" / name, *map(str, arguments)]
        return subprocess.run(words, capture_output=True, text=True, timeout=300)

    def look(self):
        for name, *arguments in (
            ["like_top", "--json"],
            ["like_bmon", "--json"],
            ["pipeline2dot", self.live.pid],
        ):
            result = self.command(name, *arguments)
            assert result.returncode == 0, result.stderr
        for path in ("/", "/metrics", "/scope?block=scope"):
            assert self.live.ask(path)[0] == 200
        # Viewers that leave in the middle.
        for request in (b"GET /sta", b"GET /scope?block=scope HTTP/1.1\r\nHost: localhost\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", self.live.port)) as viewer:
                viewer.sendall(request)

    def trigger(self, number):
        if number % 30 == 0:
            return json.loads(
                self.command("bifrost", "trigger", self.live.pid, "--last", 0.5, "--json").stdout
            )[0]
        return self.live.json("/trigger", {"duration_s": 0.02, "name": "storm"})[0]

    def storm_on_a_stalled_disk(self):
        Path("stalled").touch()
        with ThreadPoolExecutor(60) as pool:
            try:
                answers = pool.map(self.trigger, range(120))
                self.look()
                time.sleep(2.5)
            finally:
                Path("stalled").unlink()
            answers = list(answers)
        for answer in answers:
            self.outcomes[answer["outcome"]] += 1
            assert answer["outcome"] in ("complete", "partial", "gone"), answer
            for file in answer["files"]:
                check_recording(file["path"])
            Path(answer["record"]).unlink()

    def check_finished_recordings(self):
        self.nrecorded += sum(map(check_recording, Path("disk/stream").glob("*.dada")))

    def restart_sender(self, jump_s):
        nsequence = self.live.block("recorder")["nsequence"]
        self.telescope.restart(jump_s)
        eventually(lambda: self.live.block("recorder")["nsequence"] > nsequence)

    def round(self, number):
        self.telescope.burst(0.5)
        self.storm_on_a_stalled_disk()
        self.live.json(
            "/change",
            {"block": "clean", "values": {"mask_channels": f"{number % 8}"}, "timeout_s": 200},
        )
        time.sleep(1)
        self.restart_sender(-3600 if number % 2 else 7200)
        time.sleep(1)
        self.check_finished_recordings()

    def usage(self):
        process = Path(f"/proc/{self.live.pid}")
        kib = re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]
        counts = {name: len(os.listdir(process / name)) for name in ("task", "fd")}
        return {"MB": round(int(kib) * 1024 / 1e6, 1), **counts}

    def run(self, seconds):
        self.telescope.start()
        eventually(lambda: self.live.block("clean")["ngulp"] > 0)
        end, memory, first = time.monotonic() + seconds, [], None
        while len(memory) < 2 or time.monotonic() < end:
            self.round(len(memory))
            first = first or self.usage()
            # The threads and files of a storm take a moment to go.
            eventually(
                lambda most=first: all(
                    self.usage()[each] <= most[each] + 2 for each in ("task", "fd")
                )
            )
            memory.append(self.usage()["MB"])
            print(f"Round {len(memory)}: {self.usage()}", flush=True)
        self.telescope.has_ended = True
        self.telescope.join()
        self.live.stop()
        self.check_finished_recordings()
        return memory


def soak(build, seconds):
    """It works in the current folder."""
    stalling = {
        "LD_PRELOAD": str(build / "lib/libstall.so"),
        "STALL_FLAG": os.path.abspath("stalled"),
        "STALL_FOLDER": os.path.realpath("disk"),
    }
    with running(build, PIPELINE, "--json", env=os.environ | stalling) as live:
        run = Soak(build, live)
        memory = run.run(seconds)
    log = live.log.read_text()
    status, _ = json.JSONDecoder().raw_decode(log[log.rindex("\n{") + 1 :])
    counters = status["blocks"][0]["counters"]
    fates = {name: counters[name] for name in RECEIVED}
    print(
        f"Sent {run.telescope.nsent}: {fates}; on disk {run.nrecorded}; dumps {dict(run.outcomes)}"
    )
    assert sum(fates.values()) == run.telescope.nsent
    assert run.nrecorded == counters["packets_good"] > 0
    assert not [*Path("disk/stream").iterdir(), *Path("disk/dumps").iterdir()]
    # Buffers are taken as they are needed, so the first third only warms up.
    if third := len(memory) // 3 * (len(memory) >= 30):
        assert max(memory[-third:]) <= 1.05 * max(memory[third:-third]), memory


if __name__ == "__main__":
    built = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        soak(built, float(sys.argv[2]))
