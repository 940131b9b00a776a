"""Python's names, signatures and docstrings for the registry's types. The stubs use it too."""

import keyword
import textwrap
from inspect import Parameter, Signature
from typing import Any, TypeAlias

BlockType: TypeAlias = dict[str, Any]

# Where the original's name does not follow from the function's.
_CLASS_NAMES = {
    "binary_read": "BinaryFileReadBlock",
    "binary_write": "BinaryFileWriteBlock",
    "fftshift": "FftShiftBlock",
    "read_audio": "AudioSourceBlock",
    "read_guppi_raw": "GuppiRawSourceBlock",
    "read_psrdada_buffer": "PsrDadaSourceBlock",
    "read_sigproc": "SigprocSourceBlock",
    "read_wav": "WavSourceBlock",
    "write_psrdada_buffer": "PsrDadaSinkBlock",
    "write_sigproc": "SigprocSinkBlock",
    "write_wav": "WavSinkBlock",
}
_ANNOTATIONS = {
    "bool": "bool",
    "integer": "int",
    "number": "float",
    "axis": "int | str",
    "space": "str",
}


def class_name(kind: BlockType) -> str:
    name: str = kind["name"]
    return _CLASS_NAMES.get(name, name.title().replace("_", "") + "Block")


def changed_defaults(kind: BlockType) -> dict[str, Any]:
    """Where the original's differ from the engine's, and programs count on them."""
    return {"gulp_nframe": 1} if kind["name"] == "read_guppi_raw" else {}


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def _annotation(parameter: dict[str, Any]) -> str:
    text = _ANNOTATIONS.get(parameter["type"], "Any")
    return text if parameter["required"] or text == "Any" else f"{text} | None"


def signature(kind: BlockType, with_input: bool = True) -> Signature:
    parameters = []
    if with_input and kind["kind"] != "source":
        first = "block" if kind["kind"] == "view" else "iring"
        parameters.append(Parameter(first, Parameter.POSITIONAL_OR_KEYWORD, annotation="Any"))
    how: Any = Parameter.POSITIONAL_OR_KEYWORD
    has_defaults = False
    for each in kind["parameters"]:
        if each["required"] and has_defaults:
            how = Parameter.KEYWORD_ONLY
        has_defaults = has_defaults or not each["required"]
        default = Parameter.empty if each["required"] else each["default"]
        default = changed_defaults(kind).get(each["name"], default)
        parameters.append(
            Parameter(python_name(each["name"]), how, default=default, annotation=_annotation(each))
        )
    if kind["name"] == "read_psrdada_buffer":
        parameters.insert(1, Parameter("header_callback", how, default=None, annotation="Any"))
    if kind["kind"] != "view":
        parameters.append(Parameter("options", Parameter.VAR_KEYWORD, annotation="Any"))
    return Signature(parameters)


def docstring(kind: BlockType) -> str:
    lines = [textwrap.fill(kind["summary"], 92), ""]
    for each in kind["parameters"]:
        unit = f" ({each['unit']})" if each["unit"] else ""
        live = " It can be changed while it runs." if each["live"] else ""
        text = f"{python_name(each['name'])}: {each['meaning']}{unit}.{live}"
        lines.append(textwrap.fill(text, 92, subsequent_indent="    "))
    if kind["kind"] != "view":
        lines.append("options: Those of `block_scope`, such as name, gulp_nframe and core.")
    return "\n".join(lines)
