"""The chart script measures through the real binary, and reads nigh-bench's lines rightly."""

import importlib
import math
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from servers import ROOT, built

SCRIPT = ROOT / "scripts/charts"
RACES = """\
{0} insert\tnigh\t2.0 ns\t1.00x
{0} insert\tnigh, one at a time\t4.0 ns\t2.00x
{0} insert\tslow\t9.0 ns\t4.50x
{0} insert\t<fast> $crate$, foldhash\t3.0 ns\t1.50x
{0} insert\tfloor: hashing\t1.0 ns\t0.50x
{0} merge\tnigh\t2.0 ns\t1.00x
{0} error\tslow\t0.1%\t9 bits an item
"""


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT)
    return importlib.import_module


def draw(*options):
    command = [sys.executable, SCRIPT, "--nigh", built("NIGH_BIN"), *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def texts(chart):
    return {"".join(text.itertext()) for text in ElementTree.parse(chart).findall(".//{*}text")}


def test_one_command_draws_every_chart_and_keeps_the_benchmarks_output(load, tmp_path):
    programs, raw, out = (tmp_path / name for name in ["programs", "raw", "out"])
    programs.mkdir()
    for family in load("speed").FAMILIES:
        (programs / family).write_text(f"#!/bin/sh\ncat <<'END'\n{RACES.format(family)}END\n")
        (programs / family).chmod(0o755)
    folders = ["--benchmarks", programs, "--raw", raw, "--out", out]
    done = draw("--quick", *folders)
    assert done.returncode == 0, done.stderr
    published = (ROOT / "docs/charts").glob("*.svg")
    assert {chart.name for chart in out.iterdir()} == {chart.name for chart in published}
    assert "Counting Bloom" in texts(out / "filter-bits.svg")
    assert {"top_k insert", "<fast> $crate$"} <= texts(out / "speed.svg")
    assert (raw / "bloom.tsv").read_text() == RACES.format("bloom")

    (programs / "bloom").unlink()
    (raw / "server.tsv").write_text("Batched\tPFADD\t50.000 M/s\t10.000 M/s\t5.00x\n")
    assert draw("--only", "speed", "--reuse", *folders).returncode == 0
    assert {"bloom insert", "PFADD"} <= texts(out / "speed.svg")
    done = draw("--only", "speed", *folders)
    assert done.returncode == 1 and "bloom is missing" in done.stderr


def test_a_race_is_charted_against_its_fastest_rival(load):
    speed, lines = load("speed"), [line.split("\t") for line in RACES.format("x").splitlines()]
    assert speed.races("x", lines) == [speed.Race("x insert", "<fast> $crate$", 1.5, 2.0)]


def test_a_measured_point_agrees_with_theory(load, tmp_path):
    bench = load("workbench").Workbench(Path(built("NIGH_BIN")).resolve(), tmp_path, quick=True)
    recipe = "bloom --layout redis --error 0.02"
    rate, bits = load("accuracy").filter_point(bench, recipe, 50_000, 200_000)
    # Its first sub-filter has half of the error.
    assert rate == pytest.approx(0.01, rel=0.1)
    assert bits == pytest.approx(-math.log(0.01) / math.log(2) ** 2, rel=0.01)
