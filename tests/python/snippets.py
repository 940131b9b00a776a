"""The snippets in the docs, and what each takes for granted."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from packets import chips_stream, noise
from scipy.io import wavfile
from seeds import tdms
from support import BUILD, ROOT
from test_fold import polycos
from test_vdif import Recording


@dataclass
class Snippet:
    language: str
    text: str

    @property
    def file_name(self):
        """A first line may give it."""
        found = re.match(r"(?:#|//) (\w+\.\w+)\n", self.text)
        return found and found[1]


def snippets_of(page):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [Snippet(language, text) for language, text in fenced if language != "text"]


PAGES = {
    page.stem: page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if snippets_of(page)
}

# Lines that are not run here, and why.
LEFT_OUT = {
    r"make |pip install": "test_long.py and test_installing.py run them in clean systems",
    r"gpu-bundle/run": "it needs a GPU",
    r"bifrost-batch --scheduler": "test_batch.py has a cluster",
    r"dada_db|bifrost run to_buffer": "test_psrdada.py runs where PSRDADA is installed",
    r"getsiblings 2|getirq eth0|sudo setirq": "test_interrupts.py has a copy of a host",
    r"bc\.blocks\.read_audio": "test_sound.py has a device",
}
# So that the test is short, and keeps to its own folder.
CHANGED = {
    "--follow 600": "--follow 1",
    "seconds=60": "seconds=2",
    "/tmp/": "$PWD/",
    "mpirun": "mpirun --allow-run-as-root --oversubscribe",
}
# What a user does after starting a line, by a piece of that line.
LISTENING = "until grep -q listening log; do sleep 0.1; done"
THEN = {
    "bifrost capture --format vdif": f"{LISTENING}; replay vdif.bin 232; sleep 1",
    "bifrost capture --format chips": f"{LISTENING}; replay chips.bin 48; sleep 1",
    "bifrost capture --format spead": LISTENING,
    "bifrost run live.yaml": LISTENING,
}
SERVER = """bifrost run demo.yaml --serve 8080 --set seconds=600 --set folder=demo &
until curl -s 127.0.0.1:8080/metrics | grep -q 'gulps_total.*"search"} [1-9]'; do sleep 0.2; done
curl() { command curl --fail-with-body "$@"; }
"""
SHELL = """
replay() { python3 -c "
import socket, sys, time
data, size, out = open(sys.argv[1], 'rb').read(), int(sys.argv[2]), socket.socket(type=2)
for first in range(0, len(data), size):
    out.sendto(data[first : first + size], ('10.0.0.2', 4015))
    time.sleep(1e-4)
" "$@"; }
trap 'for job in $(jobs -p); do kill $job; wait $job; done' EXIT
"""

SKY = "antennas: antennas.csv, site: [34.07, -107.63, 2130], nchan: 4, bandwidth_mhz: 0.1"
# The steps before a piece of a pipeline file, by its first line.
STEPS_BEFORE = {
    "- split_axis": "- read_dada: sky.dada\n",
    "- beamform": f"- simulate: {{{SKY}}}\n",
    "- map": "- simulate: {voltages: false, npol: 1}\n- dump: {name: voltages}\n"
    "- clean: {name: on_source}\n- copy: {name: off_source}\n",
}
# The same for Python, by a piece of the snippet. It stands in place of SNIPPET, or else follows.
PYTHON_AROUND = {
    "bc.blocks.source(voltages": "voltages = np.ones((8, 1000), np.complex64)\n",
    "block.change(": """
np.save("solution.npy", np.ones(64))
pipeline = bf.Pipeline()
with pipeline, ThreadPoolExecutor() as pool:
    sky = bf.blocks.simulate(antennas="antennas.csv", site=site, nchan=2, duration_s=1e6)
    block = bf.blocks.correct(sky)
    pool.submit(pipeline.run)
    try:
        SNIPPET
    finally:
        pipeline.shutdown()
""",
    "blocks.attach(": """
Path("share.yaml").write_text("blocks: [simulate, share: {ring_name: voltages, await_readers: 1}]")
subprocess.Popen(["bifrost", "run", "share.yaml"])
""",
}
PYTHON = """import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
import bifrost as bf
"""

CXX_BEFORE = """bf::Pipeline pipeline;
bf::BlockChainer bc(pipeline), first(pipeline), second(pipeline);
bf::Array a, b, c, gains, host;
bf::Rational unix_seconds;
std::function<void(const bf::Candidate&)> announce;
"""


def bifrost(arguments):
    subprocess.run([BUILD / "bin/bifrost", *arguments.split()], check=True, capture_output=True)


def make_inputs():
    """Every file that the docs name, in the working folder."""
    shutil.copytree(ROOT / "docs/examples", "docs/examples")
    for name in ("pipelines/antennas.csv", "pipelines/demo.yaml", "pipelines/correlator.yaml"):
        shutil.copy(ROOT / "docs/examples" / name, ".")
    shutil.copy(ROOT / "docs/examples/pipelines/spectrometer.yaml", ".")
    shutil.copy(ROOT / "docs/examples/plugin/throttle.cpp", ".")
    shutil.copy(ROOT / "docs/examples/user_block/user_block.cpp", "mine.cpp")
    Path("build").symlink_to(BUILD)
    Path("mine").symlink_to(BUILD / "examples/user_block")

    # Enough for the longest sum, of 51 transforms of a million points.
    bifrost("simulate -o scan.raw --nchan 1 --bandwidth 8 --duration 6.8 --blocks-per-file 999999")
    Path("polyco.dat").write_text(
        polycos(3.0, lambda s: 3 * s, [0], dm=1).replace("60000.5", "60676.0")
    )
    spectra = "--nchan 256 --bandwidth=-256 --tsamp 1e-3 --duration 4 --pulse 2:300:0.004:0.1"
    bifrost(f"simulate -o burst.fil {spectra}")
    Path("archive").mkdir()
    for name in ("pulsar.fil", "spectra.fil", "night.fil", "archive/a.fil", "archive/b.fil"):
        Path(name).hardlink_to("burst.fil")
    bifrost("convert burst.fil -o scan_0001.fits --nsample 2048")
    bifrost("convert burst.fil -o scan_0002.fits --start-sample 2048")
    bifrost("simulate -o sky.dada --nchan 2 --duration 0.01")
    bifrost(
        "simulate -o boards0.dada --antennas antennas.csv --site 34:-107 --nchan 2 --bandwidth 0.05"
    )
    Path("job.yaml").write_text(
        "variables: {input: , output: }\nblocks: [read_dada: $input, detect: stokes_i,"
        " reverse: freq, write_npy: $output]"
    )
    wavfile.write("audio_file.wav", 8000, np.ones(4096, np.int16))
    Recording(ids=range(3), nbit=4, parts=2).write("complex.vdif")
    Recording(nset=300, ids=range(8)).write("vdif.bin")
    frames = noise(400, 1, 16, 32)
    Path("chips.bin").write_bytes(b"".join(chips_stream(frames, 1_769_860_800_248 * 25, 60_000)))
    Path("fibre.tdms").write_bytes(tdms(0, rate=1000, nsample=2000))
    Path("data").mkdir()
    np.save("data/1700000000.npy", np.random.default_rng(0).normal(size=(8, 10_000)))
