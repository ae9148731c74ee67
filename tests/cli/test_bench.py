import csv
import json
import sys

import pytest

from gw_jax.bench.plot import plot_throughput
from gw_jax.bench.tasks import TASKS
from gw_jax.cli.main import main

OWN = """
import gw_jax as gw
from gw_jax.agents.random import RandomQuestioner

careful = gw.NoRepeats(gw.InformationGainExpert())
globals()["=at_$random$"] = lambda tables: RandomQuestioner(tables.questions)
"""


@pytest.fixture
def bench(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("gw_jax.runtime.hosts.configure", lambda *settings: None)
    monkeypatch.setattr("jax.clear_caches", lambda: None)  # other tests want what is compiled
    monkeypatch.setattr("gw_jax.bench.measure.repeated", lambda timed: [timed()])
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)

    def run(flags):
        main(f"bench --games 8 --questions 12 --scenes 20 --width 8 --json {flags}".split())
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.slow
def test_every_task_runs_and_agrees_with_float64(bench, tmp_path):
    result = bench("--plot rates.png")
    assert [row["task"] for row in result["rows"]] == list(TASKS) and result["processor"]
    lengths = [10, 10, 10, None, None, 5, 5, 10, 10, 10, None]
    assert [row["rounds"] for row in result["rows"]] == lengths
    errors = [row["float64_error"] for row in result["rows"] if row["float64_error"] is not None]
    assert len(errors) == 6 and max(errors) < 1e-4
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")

    base = result["rows"][1]
    swept = plot_throughput(result | {"rows": [base, base | {"games": 64}]})
    assert [list(panel.lines[0].get_xdata()) for panel in swept.axes[:2]] == [[8, 64], [12]]


def test_a_users_questioners_are_timed_and_exported(bench, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    own = "--questioners own.py:careful own.py:=at_$random$"
    result = bench(f"{own} --rounds 3 --csv a.csv --latex a.tex --plot a.svg")
    assert all(row["per_second"] * row["seconds"] == pytest.approx(24) for row in result["rows"])
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [line["task"] for line in lines] == ["careful", "'=at_$random$", "expert"]
    assert float(lines[0]["per_second"]) == result["rows"][0]["per_second"]
    assert (lines[0]["rounds"], lines[0]["processor"]) == ("3", result["processor"])
    assert r"=at\_\$random\$ (decisions) & 8 & 12 &" in (tmp_path / "a.tex").read_text()
