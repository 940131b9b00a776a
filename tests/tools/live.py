"""Pipelines that run beside a test, and a client for their servers."""

import http.client
import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

HOSTILE = '<img src=x onerror=alert(1)>"\\\x1b[31m\n&}'

# A fused group, then a block that is slow on purpose.
SLOWED = """
variables: {name: slow}
blocks:
  - simulate: {nchan: 4, frame_nsample: 64, duration_s: 1e6, gulp_nframe: 4}
  - fft: fine_time
  - detect: stokes_i
  - accumulate: 2
  - quantize: i16
  - throttle: {name: $name, seconds: 0.05}
  - write_dada: {filename: /dev/null}
"""


def eventually(look):
    """Returns the first true result. The limit is only there to end a test that has failed."""
    limit = time.monotonic() + 120
    while not (result := look()):
        assert time.monotonic() < limit
        time.sleep(0.05)
    return result


def fill_a_disk(*words, size="5m", code=1):
    """Runs a command for which the folder `disk` is a file system that is too small."""
    if subprocess.call(["unshare", "--map-root-user", "--mount", "true"]) != 0:
        pytest.skip("it needs the right to make a mount namespace")
    Path("disk").mkdir()
    script = f'mount -t tmpfs -o size={size} none disk && "$@"; end=$?; cp -r disk kept; exit $end'
    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *words],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == code, result.stderr
    assert "No space left on device" in result.stderr
    shutil.copytree("kept", "disk", dirs_exist_ok=True)


class Live:
    def __init__(self, process, log):
        self.process, self.pid, self.log = process, process.pid, log

    def logged(self, pattern):
        def look():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return eventually(look)

    def find_server(self):
        self.link, port, self.token = self.logged(
            r"serving (http://[\d.]+:(\d+)/(?:#token=(\w+))?)\n"
        ).groups()
        self.port = int(port)

    def ask(self, path, body=None, **headers):
        """Returns the status and the body. With a body, it is a POST with the token."""
        if body is not None:
            headers.setdefault("Authorization", f"Bearer {self.token}")
            body = body if isinstance(body, bytes) else json.dumps(body)
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            connection.request(
                "GET" if body is None else "POST",
                path,
                body,
                {k.replace("_", "-"): v for k, v in headers.items()},
            )
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def json(self, path, body=None, status=200):
        code, answer = self.ask(path, body)
        assert code == status, answer
        return json.loads(answer)

    def block(self, name):
        return next(each for each in self.json("/status")["blocks"] if each["name"] == name)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(300) == 0, self.log.read_text()


@contextmanager
def running(build, text, *arguments, name="live", **options):
    Path(f"{name}.yaml").write_text(text)
    words = [
        build / "bin/bifrost",
        "run",
        f"{name}.yaml",
        "--plugin",
        build / "examples/libthrottle.so",
    ]
    log = Path(f"{name}.log")
    with (
        log.open("w") as file,
        subprocess.Popen(
            [*words, *map(str, arguments)], stdout=file, stderr=file, **options
        ) as process,
    ):
        try:
            live = Live(process, log)
            if "--serve" in arguments or "server:" in text:
                live.find_server()
            yield live
        finally:
            process.kill()
