"""A user's agent is treated as ours are."""

import json
import os
import re
import shutil
import signal
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import gw_jax as gw
from gw_jax.agents.tree import TreeAgent
from gw_jax.cli.agents import load_agents
from gw_jax.cli.main import main
from gw_jax.data.parser import read_games
from gw_jax.errors import Interrupted
from gw_jax.experiment.scoring import score_key
from gw_jax.report.charts import breakdown_charts, learning_charts, round_charts, run_breakdowns
from gw_jax.report.formats import as_latex
from gw_jax.report.played import export_games
from gw_jax.report.results import read_results
from gw_jax.runtime.progress import Log
from gw_jax.runtime.tuning import tuned, tuning
from gw_jax.settings.config import Reinforce
from gw_jax.settings.presets import changed
from gw_jax.training.reinforce import train_reinforce

EXAMPLE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/agents.md").read_text(), re.DOTALL
)[1]


@pytest.fixture(scope="module")
def small_run(tiny_run, tiny_config, tmp_path_factory):
    paper = {"settings": ["trueA"], "questioners": ["ige"], "repeats": False}
    changes = {"recipe": "paper", "paper": paper, "oracles_from": tiny_run.folder}
    return gw.reproduce(changed(tiny_config, changes), tmp_path_factory.mktemp("run"))


@pytest.fixture
def run_copy(small_run, tmp_path):
    return Path(shutil.copytree(small_run.folder, tmp_path / "run"))


def made(capsys):
    return re.findall(r"^(\S+): done in", capsys.readouterr().err, re.MULTILINE)


def test_the_docs_example_joins_every_table_plot_and_dialogue(
    small_run, run_copy, tmp_path, monkeypatch, capsys
):
    assert EXAMPLE.count("\n") < 60
    (tmp_path / "choosy.py").write_text(EXAMPLE)
    monkeypatch.setattr("gw_jax.runtime.hosts.configure", lambda *settings: None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    agents = ["--agents", f"{tmp_path}/choosy.py:ChoosyAgent"]
    main(["reproduce", "--config", str(run_copy / "config.toml"), "--out", str(run_copy), *agents])
    printed, said = capsys.readouterr()
    assert printed.count("choosy") == 1 and said.count(": done in") == 2

    (tmp_path / "choosy.py").write_text("raise SystemExit('the run must not import this')")
    run = gw.load_run(run_copy)
    results = run.results()
    assert [row for row in results["rows"] if "label" not in row] == small_run.results()["rows"]
    minus = {row["minus"] for row in results["differences"] if row["questioner"] == "choosy"}
    assert minus == {"paper/ige/trueA"}
    assert np.ptp(run.store.arrays("paper-choosy-trueA")["taste"]) > 0.1

    rows, split = read_results(run_copy / "results.json", "run").rows, run.split()
    by_kind = breakdown_charts(run_breakdowns(run, rows, split.games), rows)
    charts = [*round_charts(rows), *by_kind, *learning_charts(run)]
    drawn = Counter(line.get_label() for chart in charts for line in chart.figure.axes[0].lines)
    assert (drawn["Choosy IGE"], drawn["choosy-trueA"]) == (3, 1)
    assert as_latex(rows).count("Choosy IGE & objects") == 1
    assert (run_copy / "report.html").read_text().count("Choosy IGE wins")
    entry = export_games(run, tmp_path / "games.jsonl", "paper", "choosy", "trueA")
    scored = run.store.read(score_key(run, entry)).success[:, -1]
    assert (read_games(tmp_path / "games.jsonl").successful == scored)[scored % 1 == 0].all()
    with pytest.raises(gw.InputError, match="does not hold the code of its agent 'choosy'"):
        run.questioner("paper", "choosy", "trueA")
    assert gw.reproduce(run.config, run_copy).results() == results


class Ranked(NamedTuple):
    """Prefers the same questions, whatever it hears."""

    taste: np.ndarray
    sees = gw.Observation

    def init(self, view):
        return None

    def logits(self, carry):
        return self.taste

    def observe(self, carry, question, answer):
        return None


class Mine(gw.Agent):
    """Two stages, of which the first trains twice."""

    name, label, sees = "mine", "Mine", gw.Observation

    def __init__(self, first=1.0, second=1.0):
        self.first, self.second, self.log = first, second, []

    def stages(self, setup):
        taught = setup.key("mine-taught")
        return [
            setup.stage(taught, partial(teach, self.first)),
            setup.stage(setup.key("mine"), self.scale, [taught]),
        ]

    def scale(self, setup, work):
        self.log.append("scaled")
        return {"taste": self.second * work.read(setup.key("mine-taught"))["taste"]}

    def load(self, setup, store, rounds):
        return Ranked(**store.read(setup.key("mine")))


def teach(start, setup, work):
    learner = Ranked(np.full(setup.questions, start, np.float32))
    settings = Reinforce(steps=20, batch=4, learning_rate=0.1, unroll=False)
    for _ in range(2):
        learner = train_reinforce(learner, setup.tables(work), 1, settings, **work.options())
    return learner._asdict()


TAUGHT, MINE, SCORES = "paper-mine-taught-trueA", "paper-mine-trueA", "paper-scores-test-mine-trueA"


@pytest.fixture
def again(small_run, run_copy, capsys):
    capsys.readouterr()
    return partial(gw.reproduce, small_run.config, run_copy)


def test_it_resumes_exactly_within_its_second_training(again, monkeypatch, capsys):
    record = Log.record

    def record_and_signal(log, step, *rest):
        record(log, step, *rest)
        if step == 30:
            os.kill(os.getpid(), signal.SIGTERM)

    whole = again([Mine()]).manifest.stages
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="without --redo"):
        patch.setattr(Log, "record", record_and_signal)
        with tuned(replace(tuning(), updates=10)):  # so that a dispatch ends at that step
            again([Mine()], redo="*-taught-*")
    capsys.readouterr()
    assert again([Mine()]).manifest.stages == whole
    assert f"{TAUGHT}: resuming from step-000000030" in capsys.readouterr().err


def test_changed_code_stops_the_run_until_the_user_chooses(again, run_copy, capsys):
    def contents():
        return {path: path.read_bytes() for path in run_copy.rglob("*") if path.is_file()}

    first = again([agent := Mine()]).results()
    assert made(capsys) == [TAUGHT, MINE, SCORES] and first["kept"] == []
    assert again([agent]).results() == first  # though its log has grown

    before = contents()
    with pytest.raises(gw.InputError, match=f"changed that made {MINE}, on which 1 other"):
        again([Mine(second=-1.0)])
    assert contents() == before

    for choice in "keep", "stop":
        kept = again([Mine(second=-1.0)], changed=choice).results()
        assert kept == first | {"kept": [MINE, SCORES]} and made(capsys) == []
    assert again().results() == kept
    redone = again([Mine(second=-2.0)], changed="redo")
    assert made(capsys) == [MINE, SCORES] and redone.results()["kept"] == []
    assert (redone.store.arrays(MINE)["taste"] == -2 * redone.store.arrays(TAUGHT)["taste"]).all()
    outside = gw.evaluate(gw.load_run(run_copy, [Mine()]), recipe="paper")["rows"]
    assert [row for row in outside if row["questioner"] == "mine"] == [
        row for row in redone.results()["rows"] if row["questioner"] == "mine"
    ]


def test_redoing_an_edit_spares_what_was_kept_and_drops_the_old_curve(again, run_copy, capsys):
    again([Mine()])
    manifest = json.loads((run_copy / "manifest.json").read_text())
    manifest["origins"]["vocabulary"]["code"] = None  # as in a run of format 1
    (run_copy / "manifest.json").write_text(json.dumps(manifest))
    capsys.readouterr()
    assert again([Mine(first=2.0)], changed="redo").results()["kept"] == ["vocabulary"]
    assert made(capsys) == [TAUGHT, MINE, SCORES]
    assert (run_copy / "metrics.jsonl").read_text().count(f'"{TAUGHT}", "step": 10,') == 1

    retired = type("Retired", (Mine,), {"plays": lambda *_: False})
    for agents in [retired()], []:
        assert "mine" not in {row["questioner"] for row in again(agents).results()["rows"]}


def test_an_agent_can_build_on_a_stage_of_ours(again, capsys):
    class Borrower(TreeAgent):
        name, label = "borrower", "Borrower"

    again([Borrower()])
    assert made(capsys) == ["paper-tree-trueA", "paper-scores-test-borrower-trueA"]


def test_agents_load_from_files_of_one_name_and_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    for folder in "a", "b", "c":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "own_agent.py").write_text(f"AGENT = {folder!r}")
    monkeypatch.chdir(tmp_path / "c")
    names = ["own_agent:AGENT", "../a/own_agent.py:AGENT", "../b/own_agent.py:AGENT"]
    assert load_agents(names) == ["c", "a", "b"]


def reads_undeclared(setup, work):
    return work.read(setup.key("other"))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"name": "../up"}, "a `name` of letters"),
        ({"name": "IGE"}, "already called"),
        ({"sees": None}, "sees must be"),
        ({"load": lambda *_: gw.InformationGainExpert()}, "but its questioner sees the Scene"),
        (
            {"stages": lambda _, s: [s.stage(s.key("mine"), f) for f in (teach, len)]},
            "two different stages",
        ),
        ({"stages": lambda _, s: [s.stage(s.key("mine/b"), teach)]}, "only letters"),
        ({"stages": lambda _, s: [s.stage(s.key("other"), teach)]}, "begin with its agent"),
        (
            {"name": "tre", "stages": lambda _, s: [s.stage(s.key("tree"), teach)]},
            "two different stages are called paper-tree-trueA",
        ),
        ({"stages": lambda _, s: [s.stage(s.key("tree-2"), teach)]}, "begin with its agent"),
        ({"stages": lambda _, s: s.stage(s.key("mine"), teach)}, "must give a list"),
        ({"rivals": "ige"}, "must be a tuple"),
        ({"stages": lambda _, s: [s.stage(s.key("mine"), teach, [s.key("b")])]}, "no stage before"),
        (
            {"stages": lambda _, s: [s.stage(s.key("mine"), reads_undeclared)]},
            "not among its needs",
        ),
        ({"stages": lambda _, s: [s.stage(s.key("mine"), lambda *_: [1])]}, "a dict of arrays"),
    ],
)
def test_a_mistake_in_an_agent_is_named(again, members, message):
    with pytest.raises(gw.InputError, match=message):
        again([type("Wrong", (Mine,), {"stages": lambda *_: []} | members)()])
