"""Network namespaces of a test's own."""

import subprocess

import pytest


class Host:
    """A namespace that lasts as long as the process that holds it."""

    def __init__(self, name="host"):
        words = ["unshare", "--net", "--uts", "sh", "-c", f"hostname {name}; echo made; read end"]
        self.holder = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self.holder.stdout.readline() != b"made\n":
            pytest.skip("it needs the right to make network namespaces")
        self.prefix = "nsenter", f"--target={self.holder.pid}", "--net", "--uts"

    def __call__(self, *words, **options):
        words = [*self.prefix, *map(str, words)]
        return subprocess.run(
            words, check=True, text=True, stdout=subprocess.PIPE, timeout=300, **options
        ).stdout

    def configure(self, *commands):
        self("ip", "-batch", "-", input="\n".join(commands))
