import base64
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import gw_jax as gw
from gw_jax.cli.main import main
from gw_jax.errors import InputError
from gw_jax.experiment.breakdowns import BINNINGS
from gw_jax.experiment.run import Run, load_run
from gw_jax.report.charts import featured_rows, run_breakdowns
from gw_jax.report.dialogues import run_galleries
from gw_jax.report.page import write_report
from gw_jax.report.results import read_results

HOSTILE = "<script>alert(1)<&>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += re.sub(r"\s+", " ", text)


@pytest.fixture
def rows(tiny_run):
    return read_results(tiny_run.folder / "results.json", "tiny").rows


def test_the_page_is_self_contained_and_keeps_text_as_text(run_copy, tmp_path, monkeypatch):
    run = load_run(run_copy.rename(tmp_path / HOSTILE))
    bank = Run.bank
    monkeypatch.setattr(Run, "bank", lambda *args: tuple(f"{q} <iframe>" for q in bank(*args)))
    photos = tmp_path / "photos"
    photos.mkdir()
    Image.new("RGB", (8, 6)).save(photos / run.split().games.scenes.file_names[3])
    first = run.results()["rows"][0] | {"answerer": "outside", "accuracy": 0.1234}
    (tmp_path / "outside.json").write_text(json.dumps({"data": "elsewhere", "rows": [first]}))

    write_report([run], tmp_path / "page.html", photos, [tmp_path / "outside.json"])
    page = Page(tmp_path / "page.html")
    tags = {tag for tag, _ in page.tags}
    assert {"image", "img", "table"} <= tags and not tags & {"script", "iframe", "link"}
    links = [link for _, given in page.tags for key in ("src", "href") if (link := given.get(key))]
    anchors = {f"#{given['id']}" for _, given in page.tags if "id" in given}
    assert all(link.startswith("data:") or link in anchors for link in links)
    for text in HOSTILE, "<iframe>", "outside answerer", "12.3 ±", "70.71", "84.4", "Unlike the":
        assert text in page.text
    assert "Nothing here verifies that a run's corpus is the official one" in page.text


def test_the_command_compares_runs_that_differ_in_shape(tiny_run, run_copy, tmp_path):
    results = tiny_run.results()
    wanted = {"recipe": "paper", "questioner": "ige", "oracle": "depA", "rounds": 1}
    results["rows"] = [row for row in results["rows"] if wanted.items() <= row.items()]
    (run_copy / "results.json").write_text(json.dumps(results))
    (run_copy / "metrics.jsonl").unlink()
    files = {"--out": tmp_path / "p.html", "--csv": tmp_path / "t.csv", "--latex": tmp_path / "t"}
    main(
        ["report", str(run_copy), str(run_copy), *(str(x) for pair in files.items() for x in pair)]
    )
    assert "Table 2: dialogues: 2: run" in Page(files["--out"]).text
    assert files["--csv"].read_text().count("measured,") == 2
    assert "IGE (1: run)" in files["--latex"].read_text()


def test_results_of_evaluate_reach_the_tables_plots_and_dialogues(tiny_run, tmp_path):
    mine = {HOSTILE: gw.InformationGainExpert()}
    result = gw.evaluate(tiny_run, questioners=mine, recipe="paper", only="ige", stop_at=[0.5, 0.9])
    (tmp_path / "mine.json").write_text(json.dumps(result), "utf-16")  # as PowerShell's > does
    shown = result["dialogues"][-1]["recorded"]["image"]["file_name"]
    Image.new("RGB", (8, 6)).save(tmp_path / shown)
    figures = gw.write_report(tiny_run, tmp_path / "page.html", tmp_path, tmp_path / "mine.json")
    assert [row["label"] for row in figures.rows if row["source"] == "mine.json"] == [HOSTILE] * 3
    page = Page(tmp_path / "page.html")
    assert "script" not in dict(page.tags) and "Stopping when sure: mine.json" in page.text
    for text in f"{HOSTILE} minus IGE", f"{HOSTILE} wins", "Policy minus DAgger":
        assert text in page.text
    plots = [given["src"].partition(",")[2] for tag, given in page.tags if tag == "img"]
    assert sum(b"alert(1)" in base64.b64decode(plot) for plot in plots) == 4


def test_dialogues_show_games_won_and_lost(tiny_run, rows):
    for gallery in run_galleries(tiny_run, rows, tiny_run.split(), None):
        outcomes = [tuple(side["status"] for side in game.played) for game in gallery.examples]
        assert len(set(outcomes)) == len(outcomes)
        assert {status for outcome in outcomes for status in outcome} == {"success", "failure"}
        for recorded, (ige, policy), _ in gallery.examples:
            assert recorded["object_id"] == ige["object_id"] == policy["object_id"]
            assert policy["played_by"]["questioner"] == "policy"


@pytest.mark.parametrize("binning", BINNINGS)
def test_the_bins_add_up_to_the_table(tiny_run, rows, binning):
    featured = featured_rows(rows)[0]
    parts = run_breakdowns(tiny_run, featured, tiny_run.split().games)
    parts = [part for part in parts if part["measure"] == binning.measure]
    assert "aqm" in {row["questioner"] for row in featured} and len(parts) > len(featured)
    for row in featured:
        own = [(p["accuracy"], p["games"]) for p in parts if p["questioner"] == row["questioner"]]
        means, sizes = np.transpose(own)
        assert np.average(means, weights=sizes) == pytest.approx(row["accuracy"], abs=1e-5)


def test_bad_photos_are_named(tiny_run, rows, tmp_path):
    split = tiny_run.split()
    with pytest.raises(InputError, match="no such folder"):
        run_galleries(tiny_run, rows, split, tmp_path / "none")
    for name in split.games.scenes.file_names:
        (tmp_path / name).write_text("not a photo")
    with pytest.raises(InputError, match="photo is broken"):
        run_galleries(tiny_run, rows, split, tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "not a run folder"),
        (["--rounds", "2"], "need --games"),
        (["b", "--games", "g"], "one run"),
    ],
)
def test_bad_commands_get_one_line(tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit, match="1"):
        main(["report", str(tmp_path), *flags])
    assert message in capsys.readouterr().err
