import csv
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

import gw_jax as gw
from gw_jax.report.comparison import differing_settings, experiments, means, name_of
from gw_jax.report.formats import as_csv, as_latex, differences_as_csv
from gw_jax.report.paper_table import as_paper_table
from gw_jax.settings.presets import changed


@pytest.fixture(scope="module")
def seeds(tiny_run, tmp_path_factory):
    """Three copies of a run, with other seeds and figures."""
    runs, parent = [], tmp_path_factory.mktemp("s") / "50%_of"
    for seed, shift in enumerate([0, -0.01, -0.05]):
        folder, results = parent / f"seed-{seed}", tiny_run.results() | {"seed": seed}
        folder.mkdir(parents=True)
        shutil.copy(tiny_run.folder / "manifest.json", folder)
        results["rows"] = [row | {"accuracy": row["accuracy"] + shift} for row in results["rows"]]
        (folder / "results.json").write_text(json.dumps(results))
        runs.append(run := gw.load_run(folder))
        run.store.note(config=changed(run.config, {"seed": seed}))
    return runs


def test_runs_are_one_experiment_only_if_just_their_seeds_differ(seeds):
    wider = gw.load_run(seeds[0].folder)
    wider.store.note(config=changed(wider.config, {"paper": {"width": 99}}))
    found = experiments([*seeds, wider])
    assert found == [seeds, [wider]] and name_of(seeds) == "50%_of, mean of 3 seeds"
    assert differing_settings(found) == {"--paper.width": ["16", "99"], "--seed": ["0 1 2", "0"]}
    assert differing_settings([seeds]) == {} and len(experiments([seeds[0]] * 2)) == 2


def test_exports_give_the_mean_and_students_interval(seeds):
    results = means(seeds, "all")
    each = [run.results()["rows"][0]["accuracy"] for run in seeds]
    low, high = stats.ttest_1samp(each, 0).confidence_interval()
    line = next(csv.DictReader(as_csv(results.rows).splitlines()))
    assert (line["kind"], line["seeds"]) == ("mean", "3")
    given = [float(line[name]) for name in ("accuracy", "ci95_low", "ci95_high")]
    assert given == pytest.approx([np.mean(each), low, high])
    latex = as_latex(results.rows, results.differences)
    assert f"${100 * np.mean(each):.1f} \\pm {50 * (high - low):.1f}$" in latex
    assert "intervals over 3 seeds" in latex and "Policy minus IGE (paper, trueA)" in latex
    line = next(csv.DictReader(differences_as_csv(results.differences).splitlines()))
    first = seeds[0].results()["differences"][0]
    assert (line["minus"], float(line["difference"])) == pytest.approx(
        (first["minus"], first["difference"])
    )


def test_table_1_has_the_papers_layout(seeds):
    rows = means(seeds, "all").rows
    lines = re.findall(r"^\dq & (.*) \\\\$", as_paper_table(rows, "paper"), re.MULTILINE)
    figures = {(r["oracle"], r["questioner"], r["rounds"]): r for r in rows[::-1]}
    assert len(lines) == 3 and lines[0].endswith("58.4 & 74.31 & 84.4")
    for rounds, line in enumerate(lines, 1):
        cells = iter(line.split(" & "))
        for setting in "trueA", "depA", "indA":
            own = [figures[setting, name, rounds]["accuracy"] for name in ("aqm", "ige", "policy")]
            shown = [next(cells) for _ in own]
            assert all(f"{100 * x:.2f}" in cell for x, cell in zip(own, shown, strict=True))
            assert ["textbf" in cell for cell in shown] == [False, False, own[2] > own[1]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_tables_compile_and_fit_the_page(seeds, tmp_path):
    results = means(seeds, name_of(seeds))
    tables = as_paper_table(results.rows, "paper") + as_latex(results.rows, results.differences)
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n{tables}\\end{{document}}")
    command = "pdflatex", "-interaction=nonstopmode", "a.tex"
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log
