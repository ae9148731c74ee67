"""Every stage of a run, in the order in which they are made."""

from collections.abc import Sequence

from gw_jax.agents import ABLATIONS, BUILT_IN
from gw_jax.answers.stages import answer_stages
from gw_jax.errors import InputError
from gw_jax.experiment.inputs import Inputs
from gw_jax.experiment.roster import FOLDER_NAME, players, setups
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, accuracy_stages, guesser_stages, score_stage
from gw_jax.stages.stage import Stage


def table_entries(run: Run) -> list[Entry]:
    return [
        Entry(setup.recipe, agent.name, setup.setting, "oracle", run.config.split)
        for setup in setups(run.config)
        for agent in players(setup, run.own.values())
        if run.detections_tag or not agent.needs_detections
    ]


def ablation_entries(run: Run) -> list[Entry]:
    return [
        Entry(recipe, name, "trueA", "oracle", "valid")
        for recipe in run.config.banked
        for name, agent in ABLATIONS.items()
        if agent.plays(run.setup(recipe, "trueA"))
    ]


def planned_stages(run: Run, inputs: Inputs) -> list[Stage]:
    """A stage that several agents need is listed by each."""
    config, corpus, listed = run.config, inputs.corpus, table_entries(run) + ablation_entries(run)
    entries = [entry for entry in listed if entry.questioner in BUILT_IN | run.given]
    stages = list(answer_stages(config))
    # One setting's tables are held at a time, and the paper's imitation comes first, with trueA's.
    for entry in sorted(
        entries, key=lambda e: (config.recipes.index(e.recipe), e.oracle != "trueA")
    ):
        stages += _stages_of(run, entry)
    stages += [score_stage(run, e, getattr(corpus, e.split), inputs.detections) for e in entries]
    stages += accuracy_stages(config, getattr(corpus, config.split))
    stages += guesser_stages(config, getattr(corpus, config.split)).values()
    earlier = set[str]()
    for stage in stages:
        if missing := [need.name for need in stage.needs if need.name not in earlier]:
            raise InputError(f"{stage.key.name} needs {missing[0]}, which no stage before it makes")
        earlier.add(stage.key.name)
    return stages


def _stages_of(run: Run, entry: Entry) -> Sequence[Stage]:
    name, setup = entry.questioner, run.setup(entry.recipe, entry.oracle)
    stages = run.agent(name).stages(setup)
    if name in BUILT_IN:
        return stages
    if not (isinstance(stages, list | tuple) and all(isinstance(s, Stage) for s in stages)):
        raise InputError(f"the agent {name!r} must give a list of `setup.stage(...)` as its stages")
    # No agent may take over the weights of another, even of one that is not playing.
    ours = {stage.key: stage for agent in BUILT_IN.values() for stage in agent.stages(setup)}
    for key in (stage.key for stage in stages if stage.key not in ours):
        if not (key.kind.startswith(tuple(run.given)) and FOLDER_NAME.fullmatch(key.name)):
            raise InputError(
                f"a stage's kind must begin with its agent's name, {name!r}, and have only "
                f"letters, digits, '-', '_' and '.'; {key.kind!r} will not do"
            )
    return [*stages, *(ours[stage.key] for stage in stages if stage.key in ours)]
