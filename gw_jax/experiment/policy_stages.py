"""The stages that train questioners: the tree, DAgger and REINFORCE."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax

from gw_jax.answerers import SampledAnswers
from gw_jax.config import Dagger, Reinforce
from gw_jax.data.packed import Split
from gw_jax.experiment.answer_stages import seed_for, training_options
from gw_jax.experiment.stages import StageMonitor, Stages
from gw_jax.experts import mixture_of_experts
from gw_jax.game import Answerer
from gw_jax.models.policy import Policy
from gw_jax.questioners import NoRepeats
from gw_jax.rollout import Questioner
from gw_jax.tables import Tables
from gw_jax.training.dagger import train_dagger
from gw_jax.training.planning import plan_tree
from gw_jax.training.reinforce import train_reinforce
from gw_jax.tuning import tuning


class PolicyStages:
    """Trains one recipe's questioners, with one setting's training tables in memory at a time."""

    def __init__(self, stages: Stages, recipe: str, train: Split) -> None:
        self.stages, self.run, self.recipe, self.train = stages, stages.run, recipe, train
        self.plan = stages.run.recipe(recipe)
        self._resident: dict[str, Tables] = {}

    def train_all(self) -> None:
        plan, wanted = self.plan, set(self.plan.questioners)
        imitates, by_tree = bool(wanted & {"dagger", "policy"}), plan.dagger.teacher == "tree"
        if imitates and not by_tree:
            self._ensure("dagger", "trueA", self._imitate, "dagger", plan.dagger)
        if imitates and plan.mixture_ablation and plan.dagger.teacher == "mixture":
            alone = replace(plan.dagger, teacher="ige")
            self._ensure("dagger-ige", "trueA", self._imitate, "dagger", alone)
        for setting in plan.settings:
            if "tree" in wanted or (imitates and by_tree):
                self._ensure("tree", setting, self._plant)
            if imitates and by_tree:
                self._ensure("dagger", setting, self._imitate, "dagger", plan.dagger)
            if "policy" in wanted:
                self._reinforce_blind(setting)
            if "sighted" in wanted:
                self._train_sighted(setting)

    def _reinforce_blind(self, setting: str) -> None:
        """Games up to DAgger's length start from its policy, longer ones from one round fewer."""
        plan, longest = self.plan, self.run.config.rounds
        for rounds in range(1 if plan.progressive else longest, longest + 1):
            grown = plan.progressive and rounds > plan.dagger.rounds
            start = ("policy", setting, rounds - 1) if grown else ("dagger", setting, None)
            settings = plan.reinforce
            if plan.progressive and rounds != plan.dagger.rounds:
                settings = replace(settings, steps=plan.progressive_steps)
            stage = self.run.stage_of(self.recipe, "policy", setting, rounds)
            self.stages.ensure(stage, partial(self._reinforce, start, rounds, settings, setting))

    def _train_sighted(self, setting: str) -> None:
        sighted, rounds = self.run.config.sighted, self.run.config.rounds
        self._ensure("sighted-dagger", setting, self._imitate, "sighted", sighted.dagger)
        start = "sighted-dagger", setting, None
        self._ensure("sighted", setting, self._reinforce, start, rounds, sighted.reinforce)

    def _ensure(self, name: str, setting: str, work: Any, *args: Any) -> None:
        stage = self.run.stage_of(self.recipe, name, setting)
        self.stages.ensure(stage, partial(work, *args, setting))

    def _plant(self, setting: str, _: StageMonitor) -> dict[str, Any]:
        config = self.run.config
        depth, seed = self.run.tree_depth(self.recipe), seed_for(self.run, "tree")
        tree = plan_tree(self._tables(setting), depth, config.tree.targets, config.tree.roots, seed)
        return {"centres": tree.centres, "question": tree.question, "child": tree.child}

    def _imitate(self, name: str, settings: Dagger, setting: str, monitor: StageMonitor) -> Any:
        run, tables = self.run, self._tables(setting)
        if settings.teacher == "mixture":
            teacher = self._ruled(mixture_of_experts(settings.rounds))
        else:
            teacher = run.questioner(self.recipe, settings.teacher, setting)
        key = jax.random.key(seed_for(run, "weights"))
        network = run.for_training(run.policy_network(self.recipe, name))
        learner = self._ruled(Policy.untrained(network, tables, key))
        options = training_options(run, f"{name} {setting}")
        taught = train_dagger(learner, teacher, tables, settings, monitor=monitor, **options)
        return _weights(taught)

    def _reinforce(
        self, start: tuple, rounds: int, settings: Reinforce, setting: str, monitor: StageMonitor
    ) -> Any:
        run, tables = self.run, self._tables(setting)
        network = run.for_training(run.policy_network(self.recipe, start[0]))
        policy = self._ruled(Policy(network, run.stage(run.stage_of(self.recipe, *start))))
        options = training_options(run, f"reinforce {setting} {rounds}")
        options["padded_to"] = shared_length(rounds, run.config.rounds)
        improved = train_reinforce(policy, tables, rounds, settings, monitor=monitor, **options)
        return _weights(improved)

    def _ruled(self, questioner: Questioner) -> Questioner:
        return questioner if self.plan.repeats else NoRepeats(questioner)

    def _tables(self, setting: str) -> Tables:
        if setting not in self._resident:
            self._resident.clear()
            scenes = self.train.games.scenes
            model = self.run.answer_model(self.recipe, setting, scenes)
            # The people setting trains against its own model, and never meets the oracle.
            answerer = SampledAnswers(model.probs) if setting == "people" else self._true_answers
            tables = Tables.assemble(model, scenes.counts, answerer, self.run.features(self.train))
            self._resident[setting] = tables
        return self._resident[setting]

    @cached_property
    def _true_answers(self) -> Answerer:
        return self.run.true_answers(self.recipe, self.train.games.scenes)


def shared_length(rounds: int, longest: int) -> int:
    """What games are padded to, so that progressive training compiles few programs."""
    return min([longest, *(length for length in tuning().game_lengths if length >= rounds)])


def _weights(questioner: Any) -> Any:
    return _weights(questioner.inner) if isinstance(questioner, NoRepeats) else questioner.params
