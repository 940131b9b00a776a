"""auditwheel, except that it also carries the libraries that a server may well lack.

The manylinux standard counts on the host for those of X11, which Cairo is linked with.
The licences of what it carries go with them.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel import policy
from auditwheel.main import main
from auditwheel.wheeltools import InWheel

CARRIED = ("libX", "libexpat", "libz.")


def add_licences(wheel: Path) -> None:
    with InWheel(wheel, wheel) as contents:
        notes = next(Path(contents).glob("*.dist-info")) / "licenses" / "libraries"
        shutil.copytree("/usr/share/common-licenses", notes / "common-licenses")
        for library in Path(contents).glob("*.libs/*"):
            name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
            owner = subprocess.run(
                ["dpkg", "--search", f"*/{name}"], capture_output=True, text=True
            )
            note = Path("/usr/share/doc", owner.stdout.split(":")[0], "copyright")
            if note.exists():
                shutil.copy(note, notes / f"{note.parent.name}.txt")
            else:
                print(f"The wheel lacks the licence of {name}, for which Debian has no note")


with tempfile.TemporaryDirectory() as folder:
    for libc, path in policy._POLICY_JSON_MAP.items():
        levels = json.loads(path.read_text())
        for level in levels:
            level["lib_whitelist"] = [
                name for name in level["lib_whitelist"] if not name.startswith(CARRIED)
            ]
        policy._POLICY_JSON_MAP[libc] = Path(folder, path.name)
        Path(folder, path.name).write_text(json.dumps(levels))
    if failure := main():
        sys.exit(failure)

for wheel in Path(sys.argv[sys.argv.index("--wheel-dir") + 1]).resolve().glob("*.whl"):
    if shutil.which("dpkg"):
        add_licences(wheel)
    else:
        print("The wheel lacks the licences of its libraries, which are taken from Debian's notes")
