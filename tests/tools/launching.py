"""Jobs under mpirun, on loopback or across network namespaces."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from hosts import Host
from live import Live

SUBNET = "10.98.0.0/24"


def mpirun(build, *options, **settings):
    if not shutil.which("mpirun") or not list(build.glob("lib/bifrost-*/mpi.so")):
        pytest.skip("it needs Open MPI")
    settings = {
        "pml": "ob1",
        "btl": "self,tcp",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": 1,
    } | settings
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *options]
    return words + [word for pair in settings.items() for word in ("--mca", *pair)]


@contextmanager
def launched(*words):
    log = Path("job.log")
    # Open MPI keeps what it allocates.
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
    with (
        log.open("w") as errors,
        open("job.out", "w") as output,
        subprocess.Popen(
            list(map(str, words)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env=environment,
        ) as process,
    ):
        try:
            yield Live(process, log)
        finally:
            # Unlike a kill, this lets it end its ranks.
            process.terminate()


def finished(*words, code=0):
    """Its output and its messages."""
    with launched(*words) as job:
        assert job.process.wait(300) == code, job.log.read_text()
    return Path("job.out").read_text(), job.log.read_text()


class Cluster:
    """Hosts that share nothing but files and a bridge, on which mpirun has its own."""

    def __init__(self, nhost):
        self.hub = Host("hub")
        self.hosts = [Host(f"node{number}") for number in range(nhost)]
        self.hub.configure(
            "link set lo up", "link add hub up type bridge", "address add 10.98.0.254/24 dev hub"
        )
        cases = ""
        for number, host in enumerate(self.hosts):
            far_end = f"peer name wire netns {host.holder.pid}"
            self.hub.configure(f"link add port{number} up master hub type veth {far_end}")
            host.configure(
                "link set lo up",
                "link set wire up",
                f"address add 10.98.0.{number + 1}/24 dev wire",
            )
            folder = Path(f"node{number}").resolve()
            folder.mkdir()
            cases += (
                f"10.98.0.{number + 1}) shift; BIFROST_RUNTIME_DIR='{folder}' "
                f'exec {" ".join(host.prefix)} sh -c "$*";;\n'
            )
        self.agent = Path("agent").resolve()
        self.agent.write_text(f"#!/bin/sh\ncase $1 in\n{cases}esac\n")
        self.agent.chmod(0o755)

    def mpirun(self, build):
        addresses = ",".join(f"10.98.0.{number + 1}" for number in range(len(self.hosts)))
        return [
            *self.hub.prefix,
            *mpirun(
                build,
                *("-H", addresses, "-n", len(self.hosts)),
                plm_rsh_agent=self.agent,
                plm_rsh_no_tree_spawn=1,
                routed="direct",
                btl_tcp_if_include=SUBNET,
                oob_tcp_if_include=SUBNET,
            ),
        ]

    def close(self):
        for host in self.hub, *self.hosts:
            host.holder.communicate()
