"""The main job: from GuessWhat?! files to Table 1."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import tomli_w

from gw_jax.agents.agent import Agent
from gw_jax.answers.models import VOCABULARY, bank_key
from gw_jax.answers.vectors import vectors_for
from gw_jax.data.packed import Corpus, Split
from gw_jax.data.store import save_split
from gw_jax.errors import InputError, Interrupted
from gw_jax.experiment.claim import claim
from gw_jax.experiment.donors import borrowing, oracle_donor
from gw_jax.experiment.inputs import read_inputs
from gw_jax.experiment.origins import fingerprinted, settle
from gw_jax.experiment.plan import ablation_entries, planned_stages, table_entries
from gw_jax.experiment.roster import checked_agents
from gw_jax.experiment.rows import differences, heading, rows, wording_rows
from gw_jax.experiment.run import Run
from gw_jax.experiment.runner import make_stages
from gw_jax.experiment.scoring import accuracy_stages, guesser_stages, score_key
from gw_jax.experiment.store import RunStore
from gw_jax.runtime.hosts import is_writer, on_any_host, write_json, write_text
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.progress import say
from gw_jax.settings.config import Config, IfChanged
from gw_jax.settings.presets import checked
from gw_jax.stages.stage import Stage


def reproduce(
    config: Config,
    out: str | Path,
    agents: Iterable[Agent] = (),
    *,
    changed: IfChanged = "stop",
    redo: str | Sequence[str] = (),
) -> Run:
    """Train and score in the folder `out`, doing only the stages that it does not hold yet.

    `agents` play beside the recipes' own. `changed` says what becomes of stages that other code
    made, and `redo` names stages, or patterns of them, to make again in any case.
    """
    config, folder, own = checked(config), local_path(out), checked_agents(agents)
    if changed not in get_args(IfChanged):
        raise InputError(f"changed must be one of {get_args(IfChanged)}, not {changed!r}")
    if config.preset == "quick" and config.data is not None:
        say(
            "The quick preset is a trial with tiny networks: use --preset cpu or paper for results."
        )
    inputs = read_inputs(config, own)
    donor, corpus = oracle_donor(inputs.manifest, folder), inputs.corpus
    if config.people.vectors and not (folder / "manifest.json").exists():
        # A slip is refused before the folder is tied to it.
        vectors_for(inputs.manifest.config.people.vectors, corpus.train.games)
    with _resumed_without(redo), claim(folder, inputs.manifest, (changed, redo)) as manifest:
        run = Run(store := RunStore(folder, manifest), own)
        run.detections_tag = inputs.detections_tag
        stages = planned_stages(run, inputs)
        with fingerprinted(stages, corpus, own) as origins:
            settle(store, origins, changed, (redo,) if isinstance(redo, str) else tuple(redo))
            _write_inputs(run, corpus)
            make_stages(store, _in_turn(stages, store, donor), corpus)
        write_json(folder / "results.json", _results(run, corpus))
        store.note(detections_tag=run.detections_tag)
        on_any_host(False)  # the other processes may read the results from here on
    return run


@contextmanager
def _resumed_without(redo: str | Sequence[str]) -> Iterator[None]:
    try:
        yield
    except Interrupted as stop:
        if redo:
            stop.args = ("stopped; the same command without --redo resumes from here",)
        raise


def _write_inputs(run: Run, corpus: Corpus) -> None:
    settings = {key: value for key, value in asdict(run.config).items() if value is not None}
    write_text(run.folder / "config.toml", tomli_w.dumps(settings))
    for name in ("valid", "test") if is_writer() else ():
        save_split(run.folder / "games" / f"{name}.npz", getattr(corpus, name))


def _in_turn(stages: list[Stage], store: RunStore, donor: RunStore | None) -> Iterator[Stage]:
    """Each stage once the last is finished. The words and the banks are copied out for reading."""
    banks = {bank_key(recipe): recipe for recipe in store.config.banked}
    for stage in stages:
        yield borrowing(stage, donor, store) if donor else stage
        if stage.key == VOCABULARY:
            _write_lines(store.folder / "vocabulary.txt", store.read(VOCABULARY).known)
        elif recipe := banks.get(stage.key):
            _write_lines(store.folder / "questions" / f"{recipe}.txt", store.read(stage.key))


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def _results(run: Run, corpus: Corpus) -> dict[str, Any]:
    config, store, tables = run.config, run.store, []
    split = getattr(corpus, config.split)
    for listed, played in (table_entries(run), split), (ablation_entries(run), corpus.valid):
        keys = {entry: score_key(run, entry) for entry in listed}
        scores = {entry: store.read(key).success for entry, key in keys.items() if store.has(key)}
        tables.append((run, scores, played.games))
    for name in dict.fromkeys(entry.questioner for entry in tables[0][1]):
        if name in run.own.keys() - run.given.keys():
            say(f"The agent {name!r} was not given, so its rows are those that were stored.")
    return heading(run) | {
        "split": config.split,
        "oracle_accuracy": {
            stage.key.setting: round(float(store.read(stage.key)["accuracy"]), 6)
            for stage in accuracy_stages(config, split)
        },
        **_of_words(run, split),
        "rows": [row for table in tables for row in rows(*table)],
        "differences": [row for table in tables for row in differences(*table)],
        "kept": [name for name in store.manifest.stages if store.manifest.origins[name].kept_under],
    }


def _of_words(run: Run, split: Split) -> dict[str, Any]:
    """What only the words recipe reports."""
    if not (entries := [entry for entry in table_entries(run) if entry.recipe == "words"]):
        return {}
    games, accuracies = split.games, {}
    for name, stage in guesser_stages(run.config, split).items():
        accuracies[name] = round(float(run.store.read(stage.key)["accuracy"]), 6)
    if accuracies:
        chances = 1 / games.scenes.counts[games.scene[games.successful]]
        accuracies["chance"] = round(float(chances.mean()), 6)
    said: Any = {entry: run.store.read(score_key(run, entry)).questions for entry in entries}
    return {"guesser_accuracy": accuracies, "wording": wording_rows(run.config, said)}
