"""Fuzzing gets far only if what it starts from is accepted. `make fuzz` does the rest."""

import os
import subprocess
from pathlib import Path

import pytest
from seeds import TARGETS, write_seeds


@pytest.mark.parametrize("target", TARGETS)
def test_every_seed_is_accepted(bifrost, build, target):
    seeds = write_seeds(bifrost.program, target, Path("seeds").resolve())
    Path("empty").write_text("\n--8<-- a.tdms\nTDSm")
    words = [build / "bin/bifrost_fuzz", *seeds, Path("empty").resolve()]
    answers = subprocess.check_output(words, text=True, env=os.environ | {"BIFROST_FUZZ": target})
    *of_seeds, of_empty = answers.splitlines()
    assert of_seeds == [f"{seed}: accepted" for seed in seeds]
    assert target == "requests" or not of_empty.endswith("accepted")
