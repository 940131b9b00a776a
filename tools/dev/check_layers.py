"""Checks that each part of the tree includes only itself and the parts listed before it."""

import re
import sys
from pathlib import Path

LAYERS = (
    "core/host/",
    "core/cuda/",
    "core/array/",
    "core/header/",
    "core/jit/",
    "core/ops/",
    "core/c/",
    "rings/",
    "blocks/pipeline/",
    "blocks/",
    "blocks/chainer.",
    "blocks/bifrost.",
    "python/",
    "tools/",
    "tests/",
    "docs/",
)
INCLUDE = re.compile(r'^#\s*include\s*(?:<bifrost/([^>]+)>|"([^"]+)")', re.MULTILINE)


def layer_of(path: str) -> int | None:
    """The place in LAYERS of the longest entry that `path` starts with."""
    path = "blocks/bifrost.hpp" if path == "bifrost.hpp" else path
    matches = [layer for layer in LAYERS if path.startswith(layer)]
    return LAYERS.index(max(matches, key=len)) if matches else None


def faults_in(root: Path, file: Path) -> list[str]:
    name = file.relative_to(root).as_posix()
    own = layer_of(name)
    if own is None:
        return [f"{name} is in no layer"]
    faults = []
    for included, quoted in INCLUDE.findall(file.read_text()):
        layer = layer_of(included)
        if quoted:
            faults.append(f'{name} includes "{quoted}": spell it <bifrost/...>')
        elif layer is None or layer > own:
            faults.append(f"{name} includes {included}, which is not at or before its layer")
    return faults


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folders = sorted({layer.split("/")[0] for layer in LAYERS})
    paths = [path for folder in folders for path in sorted((root / folder).rglob("*"))]
    files = [path for path in paths if path.suffix in (".cpp", ".hpp", ".cu", ".cuh")]
    faults = [fault for file in files for fault in faults_in(root, file)]
    print("\n".join(faults) or f"The layers of {len(files)} files are in order")
    return 1 if faults or not files else 0


if __name__ == "__main__":
    sys.exit(main())
