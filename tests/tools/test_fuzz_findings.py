"""Inputs that fuzzing found to crash, hang or swell."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("text", [",", "blocks: []\n---\n, a"])
def test_a_stray_comma_in_yaml(bifrost, text):
    Path("a.yaml").write_text(text)
    assert "a comma or a bracket stands outside any list" in bifrost.refuses("run", "a.yaml")


def with_card(name, key, value):
    content = Path(name).read_bytes()
    place = content.index(f"{key:<8}=".encode()) + 10
    Path(name).write_bytes(
        content[:place] + f"{value:>20}".encode() + content[place + max(20, len(str(value))) :]
    )
    return name


@pytest.fixture
def psrfits(bifrost):
    bifrost("simulate", "-o", "a.fil", "--nchan", 8, "--tsamp", 1e-3, "--duration", 0.032)
    bifrost("convert", "a.fil", "-o", "a.fits")
    return "a.fits"


def test_a_column_whose_name_overflows(bifrost, psrfits):
    assert "TTYPE1 is damaged" in bifrost.refuses("info", with_card(psrfits, "TTYPE1", "x" * 70))


def test_a_table_that_claims_endless_columns(bifrost, psrfits):
    assert "more than 999 columns" in bifrost.refuses("info", with_card(psrfits, "TFIELDS", 10**7))
