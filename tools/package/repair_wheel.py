"""auditwheel, except that it also carries the libraries that a server may well lack.

The manylinux standard counts on the host for those of X11, which Cairo is linked with.
"""

import json
import sys
import tempfile
from pathlib import Path

from auditwheel import policy
from auditwheel.main import main

CARRIED = ("libX", "libexpat", "libz.")

with tempfile.TemporaryDirectory() as folder:
    for libc, path in policy._POLICY_JSON_MAP.items():
        levels = json.loads(path.read_text())
        for level in levels:
            level["lib_whitelist"] = [
                name for name in level["lib_whitelist"] if not name.startswith(CARRIED)
            ]
        policy._POLICY_JSON_MAP[libc] = Path(folder, path.name)
        Path(folder, path.name).write_text(json.dumps(levels))
    sys.exit(main())
