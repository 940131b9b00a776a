"""Prints what programs can rely on, as JSON: interface.py BUILD, with the package on the path."""

import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def output_of(*words):
    return subprocess.check_output(words, text=True)


def blocks(build):
    keys = "name", "type", "required", "default"
    return {
        block["name"]: {
            "kind": block["kind"],
            "parameters": [[each[key] for key in keys] for each in block["parameters"]],
        }
        for block in json.loads(output_of(build / "bin/bifrost", "blocks", "--json"))
    }


def flags(build):
    program = build / "bin/bifrost"
    listing = output_of(program, "--help").lower().split("subcommands:")[1].split("\n\n")[0]
    commands = {name: [program, name] for name in re.findall(r"^  (\w+)", listing, re.MULTILINE)}
    commands |= {each.name: [each] for each in program.parent.iterdir() if each.is_symlink()}
    commands["bifrost-batch"] = [sys.executable, "-m", "bifrost.batch"]
    return {
        name: sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", output_of(*words, "--help"))))
        for name, words in sorted(commands.items())
    }


def arguments_of(member):
    with suppress(TypeError, ValueError):
        each = inspect.signature(member).parameters.values()
        return [one.name for one in each if one.kind is one.POSITIONAL_OR_KEYWORD]
    return []


def python_names():
    """With the arguments that can be given by position, in order."""
    import bifrost

    names = {}
    found = [each.name for each in pkgutil.walk_packages(bifrost.__path__, "bifrost.")]
    for path in ["bifrost", *(name for name in found if "._" not in name)]:
        module = importlib.import_module(path)
        own = [
            name
            for name, member in vars(module).items()
            if name[0] != "_" and getattr(member, "__module__", None) == path
        ]
        for name in sorted(getattr(module, "__all__", own)):
            member = getattr(module, name)
            names[f"{path}.{name}"] = arguments_of(member)
            if inspect.isclass(member) and member.__module__.startswith("bifrost"):
                for base in member.__mro__:
                    for inner in vars(base) if base.__module__.startswith("bifrost") else []:
                        if inner[0] != "_":
                            method = inspect.getattr_static(member, inner)
                            names[f"{path}.{name}.{inner}"] = arguments_of(method)
    return names


def public_headers():
    unread, texts = ["blocks/bifrost.hpp", "core/c/array.h"], {}
    while unread:
        if (name := unread.pop()) not in texts:
            texts[name] = (ROOT / name).read_text()
            unread += re.findall(r"#include <bifrost/(.*)>", texts[name])
    return re.sub(r"//.*", "", "".join(text for _, text in sorted(texts.items())))


def struct_fields():
    """In order, which designated initialisers depend on."""
    field = r"^  (?!using|static|friend)[\w:<>,() *&]+? (\w+)(?:\{.*\}| = .*)?;$"
    structs = re.findall(r"^struct (\w+)[^;{]*\{\n(.*?)^\};", public_headers(), re.M | re.S)
    return {name: re.findall(field, body, re.MULTILINE) for name, body in sorted(structs)}


def cxx_names():
    text = re.sub(r"(?s)namespace detail \{.*?\n\}(?=\s*\n)", "", public_headers())
    text = re.sub(r"(?ms)^ private:\n.*?^\};", "", text)
    text = re.sub(r"(?m)^.*(?:detail::|template <|requires|static_assert|^ +: |_\().*$", "", text)
    functions = re.findall(r"^ {0,4}(?!return)[\w:<>, ]+[ &*]+(\w+)\(", text, re.MULTILINE)
    types = re.findall(r"(?:class|struct|using) (?:\[\[\w+\]\] )?([A-Z]\w+)", text)
    return sorted({*functions, *types})


def interface(build):
    return {
        "blocks": blocks(build),
        "flags": flags(build),
        "python": python_names(),
        "structs": struct_fields(),
        "cxx": {"names": cxx_names()},
    }


if __name__ == "__main__":
    parts = [
        f'"{title}": {{\n'
        + ",\n".join(f" {json.dumps(name)}: {json.dumps(entry)}" for name, entry in part.items())
        for title, part in interface(Path(sys.argv[1])).items()
    ]
    print("{" + "},\n".join(parts) + "}}")
