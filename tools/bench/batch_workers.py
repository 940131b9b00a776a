"""Prints the seconds that `bifrost-batch` takes to search files: NWORKER FOLDER FILE..."""

import os
import subprocess
import sys
import time

nworker, folder, *files = sys.argv[1:]
# A search has several threads, so a worker is held to its share of the machine.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(nworker)])
batch = [sys.executable, "-m", "bifrost.batch", "--workers", nworker, "--restart"]
search = ["search", *files, "-o", folder, "--max-dm", "2000", "--device", "cpu"]
start = time.perf_counter()
subprocess.run([*batch, *search], check=True, capture_output=True)
print(time.perf_counter() - start)
