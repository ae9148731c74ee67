"""Each improvement on its own, REINFORCE from scratch, and behaviour cloning without DAgger.

Each variant is the paper recipe with one change, run under OUT on the oracles of RUN. It is
compared with its baseline game by game, and the differences are resampled by image. For an
outside answerer, answer the questions in OUT/*/questions/, and run again with --answers.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import tyro
from tyro.conf import Positional

import gw_jax as gw
from gw_jax.cli.printing import print_table
from gw_jax.experiment.match import play_match
from gw_jax.experiment.rows import Scores, summarised
from gw_jax.experiment.scoring import Entry, score_key
from gw_jax.runtime.hosts import write_json
from gw_jax.settings.presets import changed

_EXPERT = {"questioners": ["ige"], "settings": ["trueA", "indA"]}
_PEOPLE = {"questioners": ["ige"], "settings": ["people"]}
_POLICY = {"questioners": ["policy"], "settings": ["trueA"], "progressive": False}

# name: (baseline, changes to the paper recipe)
VARIANTS: dict[str, tuple[str | None, dict[str, Any]]] = {
    "ige": (None, _EXPERT),
    "no-repeats": ("ige", _EXPERT | {"repeats": False}),
    "calibrated": ("ige", _EXPERT | {"calibrated": True}),
    "ensemble": ("ige", _EXPERT | {"settings": ["indA"], "ensemble": 3}),
    "frequency-bank": ("ige", _EXPERT | {"bank": {"order": "frequency"}}),
    "gain-bank": ("ige", _EXPERT | {"bank": {"order": "gain"}}),
    "people-without-scene": ("ige", _PEOPLE),
    "people": ("ige", _PEOPLE),
    "sighted": ("ige", _POLICY | {"questioners": ["sighted"]}),
    "policy": (None, _POLICY),
    "reinforce-from-scratch": ("policy", _POLICY | {"dagger": {"iterations": 0}}),
    "behaviour-cloning": ("policy", _POLICY | {"dagger": {"expert_decay": 1.0}}),
    "tree-teacher": ("policy", _POLICY | {"dagger": {"teacher": "tree"}}),
}


def variant_scores(
    base: gw.Run, name: str, out: Path, split: str, rounds: int, answers: gw.Answers | None
) -> Scores:
    """The variant takes the place of the improved recipe in a run of its own."""
    shared = {
        "recipe": "improved",
        "improved": asdict(base.config.paper) | {"mixture_ablation": False},
        "people": {"sees_scene": name != "people-without-scene"},
        "oracles_from": base.folder,
        "detections": None,
        "split": split,
        "rounds": rounds,
    }
    config = changed(changed(base.config, shared), {"improved": VARIANTS[name][1]})
    run, plan = gw.reproduce(config, out / name), config.improved
    entries = [Entry("improved", plan.questioners[0], s, "oracle", split) for s in plan.settings]
    scores = {entry: run.store.read(score_key(run, entry)).success for entry in entries}
    if answers and name != "ensemble":  # it changes only indA, which no outsider meets
        setup, agents = run.setup("improved"), [run.agent(plan.questioners[0])]
        scores |= play_match(run, setup, agents, run.split(split), split, answers, rounds).scores
    return scores


def main(
    run: Positional[Path],
    out: Path,
    split: Literal["valid", "test"] = "valid",
    rounds: int = 5,
    answers: Path | None = None,
) -> None:
    gw.configure()
    base, outside = gw.load_run(run), gw.Answers.load(answers) if answers else None
    scores = {name: variant_scores(base, name, out, split, rounds, outside) for name in VARIANTS}
    labels, gaps = [], []
    for name, (baseline, _) in VARIANTS.items():
        for entry, success in scores[name].items():
            # The people model's baseline is the paper's oracle.
            oracle = "trueA" if entry.oracle == "people" else entry.oracle
            rival = entry._replace(questioner=baseline or name, oracle=oracle)
            label = {"variant": name, "oracle": entry.oracle, "answerer": entry.answerer}
            labels.append(label | {"minus": baseline, "accuracy": float(success[:, -1].mean())})
            gaps.append(success - scores[baseline or name][rival])
    rows = summarised(labels, gaps, base.split(split).games, "difference")
    rows = [row for row in rows if row["rounds"] == rounds]
    write_json(out / "ablations.json", {"data": base.manifest.data, "split": split, "rows": rows})
    title = f"Success in percent at T = {rounds} on {base.manifest.data}, {split} games"
    header = "variant", "model", "answerer", "success", "baseline", "difference", "95% interval"
    print_table(title, header, [line(row) for row in rows])


def line(row: dict[str, Any]) -> list[str]:
    cells = [row["variant"], row["oracle"], row["answerer"], f"{100 * row['accuracy']:.1f}"]
    if row["minus"]:
        low, high = (f"{100 * bound:+.1f}" for bound in row["ci95"])
        cells += [row["minus"], f"{100 * row['difference']:+.1f}", f"{low} to {high}"]
    return cells


if __name__ == "__main__":
    try:
        tyro.cli(main, description=__doc__)
    except (gw.InputError, OSError) as error:
        raise SystemExit(error) from None
