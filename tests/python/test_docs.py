"""Every snippet in the docs: commands and Python are run, YAML is checked, and C++ compiled."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import chdir
from pathlib import Path

import pytest
import snippets
from snippets import PAGES, snippets_of
from support import BUILD

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    if subprocess.call(["unshare", "--map-root-user", "--net", "true"]) != 0:
        pytest.skip("it needs the right to make a network namespace")
    folder = tmp_path_factory.mktemp("inputs")
    with chdir(folder):
        snippets.make_inputs()
    subprocess.check_output(["cmake", "--install", BUILD, "--prefix", folder / "prefix"])
    return folder


def shell(script):
    """On a network of its own, where the docs' addresses are loopback."""
    prefix = Path("prefix").resolve()
    settings = {
        "PATH": f"{BUILD}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PREFIX": str(prefix),
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        **dict.fromkeys(["TOKEN", "BIFROST_TOKEN"], "a_token_for_the_docs"),
    }
    network = "ip link set lo up; ip address add 10.0.0.2/32 dev lo"
    words = ["unshare", "--map-root-user", "--net", "timeout", "120", "bash", "-ec"]
    with open("log", "w") as log:
        words.append(f"{network}\n{snippets.SHELL}\n{script}")
        code = subprocess.call(words, stdout=log, stderr=log, env=os.environ | settings)
    assert code == 0, script + Path("log").read_text()[-3000:]


def lines_to_run(text):
    lines = text.replace("\\\n", "").splitlines()
    return [line for line in lines if not re.match("|".join(snippets.LEFT_OUT), line)]


def run_commands(text):
    for old, new in snippets.CHANGED.items():
        text = text.replace(old, new)
    script = snippets.SERVER if "curl" in text else ""
    for line in lines_to_run(text):
        script += line.replace("--serve 8080", "--serve 8080 --set seconds=2") + "\n"
        script += "".join(f"{then}\n" for piece, then in snippets.THEN.items() if piece in line)
    shell(script)


def check_yaml(text):
    if "header_bytes" in text:
        Path("boards.yaml").write_text(text)
        text = "blocks: [capture: {format: boards.yaml, nsrc: 2, listen: '127.0.0.1:0'}]"
    elif "blocks:" not in text:
        text = textwrap.dedent(text)
        text = "blocks:\n" + snippets.STEPS_BEFORE[text.split(":")[0]] + text
    Path("checked.yaml").write_text(text)
    setting = "--set input=audio_file.wav" if "$input" in text else ""
    shell(f"bifrost run checked.yaml --check {setting}")


def compile_only(snippet):
    if snippet.language == "c":
        name, text = "snippet.c", f"#include <bifrost/array.h>\nvoid f(void) {{\n{snippet.text}}}"
    else:
        start = "#include <bifrost/bifrost.hpp>\n#include <iostream>\nnamespace bf = bifrost;\n"
        body = f"{start}void f() {{\n{snippets.CXX_BEFORE}{snippet.text}}}"
        name, text = "snippet.cpp", snippet.text if "#include" in snippet.text else body
    Path(name).write_text(text)
    standard = "c99" if snippet.language == "c" else "c++20"
    shell(f"gcc -std={standard} -fsyntax-only {name} $(pkg-config --cflags bifrost)")


def run_python(texts):
    """Those of one page build on each other."""
    script = snippets.PYTHON
    for text in texts:
        around = next((each for key, each in snippets.PYTHON_AROUND.items() if key in text), "")
        script += "bf.Pipeline().as_default()\n"
        script += around.replace("SNIPPET", text) if "SNIPPET" in around else around + text
    Path("page.py").write_text("\n".join(lines_to_run(script)))
    shell(f"{shlex.quote(sys.executable)} page.py")


@pytest.mark.parametrize("page", PAGES)
def test_the_snippets_of_a_page(inputs, page):
    subprocess.run(["cp", "-al", f"{inputs}/.", "."], check=True)
    found = snippets_of(PAGES[page])
    for snippet in found:
        name = snippet.file_name
        if snippet.language == "json":
            name = "graph.json" if "command_list" in snippet.text else "system.json"
        if name:
            Path(name).write_text(snippet.text)
    for snippet in found:
        if snippet.language == "sh":
            run_commands(snippet.text)
        elif snippet.language == "yaml":
            check_yaml(snippet.text)
        elif snippet.language in ("c", "cpp"):
            compile_only(snippet)
        else:
            assert snippet.language in ("json", "python")
    if texts := [snippet.text for snippet in found if snippet.language == "python"]:
        run_python(texts)
