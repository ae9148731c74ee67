import csv
import io
import json

import matplotlib
import pytest

from gw_jax.errors import InputError
from gw_jax.report.formats import as_csv, as_latex
from gw_jax.report.plots import as_svg, plot_success
from gw_jax.report.results import read_results
from gw_jax.report.table import blocks


def row(**changes):
    return {
        "source": "a", "data": "a toy", "recipe": "paper", "questioner": "ige", "oracle": "indA",
        "answerer": "oracle", "split": "test", "sees": "objects", "rounds": 5, "accuracy": 0.5,
        "ci95": [0.48, 0.52], "games": 1200,
    } | changes  # fmt: skip


def test_published_figures_stand_only_beside_the_settings_of_the_paper():
    others = row(oracle="people"), row(answerer="outside"), row(questioner="dagger-ige")
    ours, *rest = blocks([row(), *others])
    assert [line.percent[5] for line in ours.quoted] == [66.73, 69.77, 66.95]
    assert [block.quoted for block in rest] == [(), (), ()]


def test_runs_are_compared_questioner_by_questioner_with_their_data_named():
    second = {"source": "b", "data": "another", "rounds": 2}
    (block,) = blocks([row(), row(questioner="policy"), row(**second)])
    assert [line[::2] for line in block.lines] == [("IGE", "a"), ("IGE", "b"), ("Policy", "a")]
    assert block.rounds == [2, 5]
    assert block.data == "1,200 test games of a toy (a); 1,200 test games of another (b)"


def test_csv_tells_measured_from_quoted_and_holds_no_formula():
    measured, *quoted = csv.DictReader(io.StringIO(as_csv([row(source='\t=1+1,"x"\r')])))
    assert (measured["kind"], measured["ci95_high"]) == ("measured", "0.52")
    assert measured["source"] == '\'=1+1,"x"'
    assert {(each["kind"], each["data"]) for each in quoted} == {("quoted", "GuessWhat?!")}
    assert (quoted[-1]["questioner"], quoted[-1]["accuracy"]) == ("Humans", "0.844")


def test_departures_from_the_paper_go_wherever_its_rows_do(tmp_path):
    results = {"data": "a toy", "departures": ["x", "y"], "rows": [row(), row(recipe="improved")]}
    (tmp_path / "results.json").write_text(json.dumps(results))
    rows = read_results(tmp_path / "results.json", "a").rows
    assert [block.caveat for block in blocks(rows)] == [" Unlike the paper: x; y.", ""]
    assert as_latex(rows).count("Unlike the paper: x; y.") == as_csv(rows).count("x; y") == 1
    assert blocks([rows[0], row(source="b")])[0].caveat == " Unlike the paper, in a: x; y."


def test_latex_keeps_names_as_text():
    latex = as_latex([row(data="\\input{x} 5%_$\n\n&")])
    assert r"\textbackslash{}input\{x\} 5\%\_\$  \&" in latex
    assert r"IGE & objects & $50.0 \pm 2.0$ \\" in latex
    assert r"IGE (quoted) & objects & 69.77 \\" in latex


def test_plots_keep_labels_as_text_and_change_no_global_setting():
    before = matplotlib.rcParams.copy()
    rows = [row(), row(rounds=6, accuracy=0.75), row(recipe=r"$\bad$")]
    figure = plot_success(rows, r"$\worse$")
    assert rb"$\worse$" in as_svg(figure)
    first, second = figure.axes[0].lines
    assert first.get_xydata().tolist() == [[5, 50], [6, 75]]
    assert first.get_linestyle() != second.get_linestyle()
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"data": "", "rows": [row(accuracy="x")]})])
def test_a_file_that_is_not_results_is_refused(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=r"bad\.json: not results"):
        read_results(tmp_path / "bad.json", "bad")
