"""Writes the stubs of what the engine defines: make_stubs.py PACKAGE_FOLDER"""

import importlib
import inspect
import re
import sys
import textwrap
import types
from pathlib import Path
from typing import Any

from nanobind.stubgen import StubGen

IMPORTS = """\
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from bifrost._block import BlockView
from bifrost._host_array import ndarray
from bifrost._python_blocks import SinkBlock, SourceBlock, TransformBlock
from bifrost._registry import CaptureMethods, DumpMethods, NativeBlock
"""
BY_HAND = {
    "blocks": """\
from bifrost._function_blocks import sink as sink, source as source, transform as transform
from bifrost.blocks import dada_file as dada_file
""",
    "views": """\
def custom(block: Any, hdr_transform: Callable[[dict[str, Any]], dict[str, Any]]) -> BlockView: ...
""",
}
CHAINED = """\
from bifrost import blocks

def starts_a_chain(function: Any) -> bool: ...

class _Members:
    def __init__(self, module: ModuleType, chain: Callable[[Any], Callable[..., Any]]) -> None: ...
    def __getattr__(self, name: str) -> Callable[..., Any]: ...
"""


def definition(
    name: str, signature: inspect.Signature, result: str, doc: str, is_method: bool
) -> str:
    parameters = re.sub(r": '([^']*)'", r": \1", str(signature))[1:]
    if is_method:
        parameters = "self" + ("" if parameters == ")" else ", ") + parameters
    text = f"def {name}({parameters} -> {result}:\n" + textwrap.indent(f'r"""{doc}\n"""\n', "    ")
    return textwrap.indent(text, "    " if is_method else "")


def main() -> None:
    folder = Path(sys.argv[1])
    # The package itself needs NumPy, which a build does not have.
    sys.modules["bifrost"] = types.ModuleType("bifrost")
    sys.modules["bifrost"].__path__ = [str(folder)]
    native: Any = importlib.import_module("bifrost._native")
    names: Any = importlib.import_module("bifrost._signatures")

    generator = StubGen(native)
    generator.put(native)
    (folder / "_native.pyi").write_text(generator.get())

    modules = {family: [IMPORTS, text] for family, text in BY_HAND.items()}
    chained = {family: [f"class Chained{family.title()}(_Members):"] for family in BY_HAND}
    for kind in native.block_types():
        name, doc, full = kind["name"], names.docstring(kind), names.signature(kind)
        family = "views" if kind["kind"] == "view" else "blocks"
        result = "BlockView" if family == "views" else names.class_name(kind)
        if family == "blocks":
            base = {"capture": "CaptureMethods", "dump": "DumpMethods"}.get(name, "NativeBlock")
            modules[family] += [
                f"class {result}({base}):",
                definition("__init__", full, "None", doc, True),
            ]
        modules[family].append(definition(name, full, result, doc, False))
        result = result if family == "views" else f"blocks.{result}"
        chained[family].append(definition(name, names.signature(kind, False), result, doc, True))
    (folder / "blocks/__init__.pyi").write_text("\n".join(modules["blocks"]))
    (folder / "views.pyi").write_text("\n".join(modules["views"]))
    (folder / "_chain_members.pyi").write_text(
        "\n".join([IMPORTS, CHAINED, *chained["blocks"], *chained["views"]])
    )


main()
