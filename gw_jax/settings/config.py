"""A run's settings, as frozen dataclasses. It imports no JAX, so that --help is instant.

The defaults are the `cpu` preset; `preset_changes.py` holds the others.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from gw_jax.errors import InputError
from gw_jax.settings.answers import Bank, Oracle, People, Student
from gw_jax.settings.optimiser import Optimiser
from gw_jax.settings.preset_changes import CHANGES
from gw_jax.settings.words import Words

Preset = Literal["quick", "cpu", "paper"]
IfChanged = Literal["stop", "keep", "redo"]
RecipeName = Literal["paper", "improved", "words"]
Setting = Literal["trueA", "depA", "indA", "people"]
QuestionerName = Literal["random", "aqm", "ige", "tpe", "tree", "dagger", "policy", "sighted"]


@dataclass(frozen=True)
class Dagger(Optimiser):
    """Imitation of an expert."""

    batch: int = 64
    learning_rate: float = 3e-3
    teacher: Literal["mixture", "ige", "tree"] = "mixture"
    lesson: Literal["moves", "scores"] = "moves"
    """Learn its moves from a buffer, or its scores in fresh games, in iterations x steps."""
    temperature: float = 0.17
    """With scores, the first weight of the bonus for entropy, as a share of the best score."""
    rounds: int = 5
    iterations: int = 6
    """Times that games are collected; 0 leaves the policy untrained."""
    scenes: int = 8192
    """Scenes collected in an iteration. The buffer holds those of all iterations."""
    steps: int = 200
    """Updates after each collection."""
    targets: int = 8
    """Games in each scene."""
    expert_decay: float = 0.5
    """The expert makes this ** iteration of the moves; 1 is behaviour cloning."""
    unroll: bool = True
    """Unroll games of up to 10 rounds, which compiles slower and runs faster."""


@dataclass(frozen=True)
class Reinforce(Optimiser):
    """Policy gradient."""

    steps: int = 1500
    targets: int = 8
    """Games in each scene; each has the mean of the others as its baseline."""
    entropy: float = 0.01
    """The weight of the bonus for the mean entropy of a move."""
    anytime: bool = False
    """Reward the mean success over rounds, not only that after the last."""
    unroll: bool = True
    """Unroll games of up to 10 rounds, which compiles slower and runs faster."""


@dataclass(frozen=True)
class Recipe:
    """What is trained and scored. The defaults are the paper's."""

    settings: tuple[Setting, ...] = ("trueA", "depA", "indA")
    """The answer models that questioners and the guesser are given."""
    questioners: tuple[QuestionerName, ...] = ("random", "aqm", "ige", "tpe", "dagger", "policy")
    """Who plays; aqm needs --detections."""
    repeats: bool = True
    """Allow a question to be asked again."""
    calibrated: bool = False
    """Fit each answer model to the oracle that answers, and people's to its support."""
    ensemble: int = 1
    """Networks that are averaged into the indA and people models."""
    bank: Bank = Bank()
    network: Literal["lstm", "sum"] = "lstm"
    """The blind policy's: the paper's, or an MLP over a sum of the image and the answers."""
    width: int = 64
    """Of that network."""
    image_axes: int = 80
    """The principal axes of the image's features that a `sum` network reads."""
    dagger: Dagger = Dagger()
    reinforce: Reinforce = Reinforce()
    progressive: bool = True
    """Train a policy for each length of game, not one for all."""
    progressive_steps: int = 600
    """REINFORCE steps for each length other than DAgger's."""
    mixture_ablation: bool = True
    """Also imitate IGE alone, and compare on the validation split."""

    @property
    def imitates(self) -> bool:
        """Whether the blind network is trained."""
        return bool({"dagger", "policy"} & set(self.questioners))


@dataclass(frozen=True)
class Tree:
    """The blind expert."""

    targets: int = 8
    """Games in each training scene that it is planned on."""
    roots: int = 4
    """Clusters of images, each with an opening of its own."""


@dataclass(frozen=True)
class Sighted:
    """The policy that is given what IGE is given."""

    width: int = 32
    dagger: Dagger = Dagger(
        teacher="ige", rounds=10, iterations=2, scenes=1024, steps=30, batch=32, unroll=False
    )
    reinforce: Reinforce = Reinforce(
        batch=64, learning_rate=5e-3, steps=800, entropy=0.0, anytime=True, unroll=False
    )


IMPROVED = Recipe(
    settings=("trueA", "depA", "indA", "people"),
    questioners=("random", "aqm", "ige", "tree", "dagger", "policy", "sighted"),
    repeats=False,
    calibrated=True,
    ensemble=3,
    bank=Bank(order="gain"),
    network="sum",
    width=128,
    dagger=Dagger(
        teacher="ige",
        lesson="scores",
        rounds=10,
        iterations=6,
        steps=1000,
        targets=2,
        batch=128,
        learning_rate=1e-2,
        final_rate=0.02,
        weight_decay=0.05,
        unroll=False,
    ),
    reinforce=Reinforce(steps=300, learning_rate=1e-4, entropy=0.0, anytime=True, unroll=False),
    progressive=False,
    mixture_ablation=False,
)


def _applied(settings: Any, changes: Any) -> Any:
    if not isinstance(changes, dict):
        return changes
    return replace(settings, **{k: _applied(getattr(settings, k), v) for k, v in changes.items()})


class _WithPreset(type):
    """What a `Config` is not given comes from the preset that it names."""

    def __call__(cls, data: Any = None, preset: str = "cpu", *args: Any, **given: Any) -> Any:
        if preset not in CHANGES:
            raise InputError(f"unknown preset {preset!r}: choose from {', '.join(CHANGES)}")
        defaults = {name: _applied(getattr(cls, name), to) for name, to in CHANGES[preset].items()}
        return super().__call__(data, preset, *args, **defaults | given)


@dataclass(frozen=True)
class Config(metaclass=_WithPreset):
    data: str | None = None
    """The folder of the GuessWhat?! files. Without it, a generated world is played."""
    preset: Preset = "cpu"
    """The defaults for all else: quick (minutes), cpu, or paper (for an accelerator)."""
    recipe: Literal["paper", "improved", "both", "words"] = "both"
    """both is paper and improved; words is the word-level baselines. A run can gain any later."""
    with_words: bool = False
    """Train the words recipe as well."""
    seed: int = 0
    split: Literal["valid", "test"] = "test"
    """The games to report on. Choose between settings on valid."""
    rounds: int = 10
    """The longest game."""
    answers: Literal["argmax", "sampled"] = "argmax"
    """How the true oracle answers."""
    image_features: bool = True
    """Give the blind policy the images' fc8 features."""
    bank: str | None = None
    """A text file of your own questions, one a line, as the bank of every recipe."""
    questions: tuple[str, ...] = ()
    """Those questions themselves. A run keeps them here, and so needs the file no more."""
    detections: str | None = None
    """A detector's boxes, in COCO's results format, for the AQM column."""
    detection_threshold: float = 0.5
    """The least score of a box that AQM uses."""
    oracles_from: str | None = None
    """A run on the same data whose trained oracles are reused."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The precision of training. Weights, answer tables, beliefs and scoring stay float32."""
    chunk: int | None = None
    """Games that a device takes at once; larger batches are accumulated. Default: by backend."""
    checkpoint_seconds: float = 60.0
    """Time between checkpoints within a stage."""
    min_word_count: int = 3
    """Times that a word must occur in training to enter the vocabulary."""
    calibration_games: int = 2000
    """Validation games that a calibrated answer model's two scalars are fitted on."""
    oracle: Oracle = Oracle()
    people: People = People()
    student: Student = Student()
    paper: Recipe = Recipe()
    improved: Recipe = IMPROVED
    tree: Tree = Tree()
    sighted: Sighted = Sighted()
    words: Words = Words()

    @property
    def banked(self) -> tuple[str, ...]:
        """Its recipes whose questioners choose from a bank."""
        return {"both": ("paper", "improved"), "words": ()}.get(self.recipe, (self.recipe,))

    @property
    def recipes(self) -> tuple[str, ...]:
        return (*self.banked, "words") if self.with_words or not self.banked else self.banked

    def with_recipes(self, recipes: Iterable[str]) -> "Config":
        """With those as well as its own."""
        banked = (wanted := {*self.recipes, *recipes}) - {"words"}
        recipe: Any = "both" if len(banked) > 1 else min(banked or wanted)
        return replace(self, recipe=recipe, with_words=bool(banked) and "words" in wanted)

    def lineup(self, recipe: str) -> Recipe | Words:
        """The settings of one of its recipes, which say who plays, and with which answer models."""
        if recipe not in self.recipes:
            raise InputError(f"the run has no {recipe!r} recipe, only {', '.join(self.recipes)}")
        return getattr(self, recipe)

    def plan(self, recipe: str) -> Recipe:
        """The settings of a recipe that has a bank."""
        if isinstance(plan := self.lineup(recipe), Words):
            raise InputError("the words recipe has no bank: its questioners write their own")
        return plan
