"""Large files, and a machine with nothing installed."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from formats import assert_close, guppi_blocks, random_voltages, read_sigproc, spectra, write_guppi

pytestmark = pytest.mark.long


def test_memory_does_not_grow_with_the_file(bifrost):
    def peak_for(nblock):
        with open("in.raw", "wb") as file:
            for number in range(nblock):
                cards = {"BLOCSIZE": 1 << 27, "PKTSIZE": 1 << 25, "PKTIDX": 4 * number}
                file.write(guppi_blocks(np.zeros((1, 64, 2), complex), 1, **cards)[0][:-256])
                file.seek(1 << 27, os.SEEK_CUR)
            file.truncate()
        summary = bifrost.json(
            "spectrometer", "in.raw", "-o", "x.fil", "--nfft", 1024, "--nint", 64
        )
        assert summary["outputs"][0]["nframe"] == 8 * nblock
        return summary["peak_memory_bytes"]

    assert peak_for(128) < min(600e6, 1.2 * peak_for(8))


def test_million_point_spectra_match_numpy(bifrost):
    voltages = random_voltages((4 << 20, 2, 2))
    write_guppi("in.raw", voltages, 1 << 19)
    for lists in (
        ["--nfft", 1 << 20, "--nint", 3],
        ["--nfft", "1048576,8", "--nint", "3,128", "-o", "y.fil"],
    ):
        bifrost("spectrometer", "in.raw", "-o", "x.fil", "--pol", "IQUV", *lists)
        assert_close(read_sigproc("x.fil")[1], spectra(voltages / 128, 1 << 20, 3, "IQUV"))


def test_wav_becomes_rf64_past_four_gibibytes(bifrost):
    nsample = (1 << 30) + 1000
    np.lib.format.open_memmap("in.npy", "w+", np.float32, (nsample,))[-1] = 0.5
    bifrost("convert", "in.npy", "-o", "x.wav", "--sample-rate", 48000)
    with open("x.wav", "rb") as file:
        mark, _, _, chunk, _, _, data_bytes = struct.unpack("<4sI4s4sIQQ", file.read(36))
    assert (mark, chunk, data_bytes) == (b"RF64", b"ds64", 4 * nsample)
    bifrost("convert", "x.wav", "-o", "end.npy", "--start-sample", nsample - 2)
    os.remove("x.wav")
    assert np.load("end.npy").tolist() == [[0], [0.5]]


def fresh_debian(folder):
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Codename: bookworm"]
    mirror = subprocess.check_output(query, text=True).split()[0]
    least = "--variant=minbase", "--include=make,ca-certificates,sudo"
    subprocess.run(["debootstrap", *least, "bookworm", folder, mirror], check=True)
    # The new system reaches its packages the way this one does.
    for setting in ("/etc/apt", "/etc/hosts", "/etc/ssl/certs", "/etc/pip.conf"):
        if Path(setting).exists():
            copying = ["cp", "-rL", "--remove-destination", "--parents", setting, folder]
            subprocess.run(copying, check=True)
    subprocess.run(["chroot", folder, "useradd", "--create-home", "newcomer"], check=True)
    (folder / "etc/sudoers.d/newcomer").write_text("newcomer ALL=(ALL) NOPASSWD: ALL\n")


def as_newcomer(folder, command):
    # Within a plain chroot, the tests could make no namespaces of their own.
    script = """set -e
        mount --bind "$0" "$0" && cd "$0"
        mount -t proc proc proc && mount --rbind /dev dev && mount --rbind /sys sys
        pivot_root . mnt && umount --lazy /mnt
        chown -R newcomer: /home/newcomer && cd /home/newcomer/bifrost
        setpriv --reuid newcomer --regid newcomer --init-groups sh -ec "$1"
    """
    unset = ("BIFROST_", "MAKE", "MFLAGS", "CMAKE_", "PYTHON", "XDG_", "CUDA_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(unset)}
    environment |= {"HOME": "/home/newcomer", "USER": "newcomer", "LOGNAME": "newcomer"}
    words = ["unshare", "--mount", "sh", "-c", script, folder, command]
    subprocess.run(words, check=True, env=environment)


def test_the_readme_works_for_an_ordinary_user_of_a_fresh_debian(root, tmp_path):
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("it needs root and debootstrap")
    fresh = tmp_path / "debian"
    fresh_debian(fresh)
    home = fresh / "home/newcomer"
    subprocess.run(
        ["git", "clone", "--quiet", "--no-hardlinks", root, home / "bifrost"], check=True
    )
    as_newcomer(fresh, "make demo")
    assert (home / "bifrost/build/demo/candidates.csv").exists()
    as_newcomer(fresh, "make test; make install PREFIX=~/.local; rm -r build")
    as_newcomer(fresh, "~/.local/bin/bifrost simulate -o ~/sky.fil --duration 0.1")
    assert read_sigproc(home / "sky.fil")[1].size > 0
    shutil.rmtree(fresh)
