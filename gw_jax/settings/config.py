"""Every setting, as frozen dataclasses. It imports no JAX, so that --help is instant.

The defaults are the `cpu` preset; `preset_changes.py` holds the others.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from gw_jax.errors import InputError
from gw_jax.settings.preset_changes import CHANGES

Preset = Literal["quick", "cpu", "paper"]
IfChanged = Literal["stop", "keep", "redo"]
RecipeName = Literal["paper", "improved"]
Setting = Literal["trueA", "depA", "indA", "people"]
QuestionerName = Literal["random", "aqm", "ige", "tpe", "tree", "dagger", "policy", "sighted"]


@dataclass(frozen=True)
class Optimiser:
    batch: int = 128
    """Items in one update, over all devices: scenes, or on average an oracle's examples."""
    learning_rate: float = 1e-3
    """Adam's, at the start."""
    final_rate: float = 0.05
    """The share of the learning rate that is left at the end of its cosine decay."""
    clip: float = 5.0
    """The largest norm of a gradient."""
    weight_decay: float = 0.0
    """AdamW's."""


@dataclass(frozen=True)
class Oracle(Optimiser):
    """A network that predicts recorded answers."""

    batch: int = 512
    learning_rate: float = 8e-3
    epochs: int | float = 7
    """Passes over the answers, or part of one; the best on the validation split is kept."""
    embedding: int = 64
    """The size of a word's vector."""
    lstm: int = 64
    """The width of the question encoder."""
    category: int = 64
    """The size of a category's vector."""
    hidden: int = 256
    """The width of the hidden layers."""


@dataclass(frozen=True)
class People(Oracle):
    """The model of people's answers, in the improved recipe."""

    learning_rate: float = 4e-3
    final_rate: float = 0.02
    weight_decay: float = 0.05
    epochs: int | float = 4
    embedding: int = 128
    lstm: int = 128
    hidden: int = 128
    encoder: Literal["pieces", "lstm"] = "pieces"
    """Sum a question's words, pairs and spellings; or use an LSTM, sized by lstm and category."""
    vectors: str = ""
    """Pretrained word vectors: a text file, or a BERT model's folder or name on the hub."""
    tests: int = 2
    """Linear tests of an object that a question can combine."""
    dropout: float = 0.25
    """The share of a question's pieces that training leaves out; twice this with vectors."""
    by_support: bool = True
    """In a calibrated recipe, doubt questions that were asked about few kinds of object."""
    sees_scene: bool = True
    """Give it each object's place among the other objects."""


@dataclass(frozen=True)
class Student(Optimiser):
    """The calibrated depA, which learns the true oracle's answers to the bank's questions."""

    batch: int = 512
    learning_rate: float = 4e-3
    steps: int = 6000
    hidden: int = 256


@dataclass(frozen=True)
class Bank:
    """How the questions are picked."""

    size: int = 200
    order: Literal["shuffled", "frequency", "gain"] = "shuffled"
    """Run countQ on candidates in random order or commonest first, or else choose by gain."""
    min_count: int = 3
    """Times that a question must have been asked in training."""
    max_agreement: float = 0.95
    """countQ refuses a question whose answers match an accepted one's more often than this."""
    sample: int = 20_000
    """Training games whose targets countQ measures agreement on."""
    candidates: int = 1000
    """The common, well-supported questions that `gain` ranks by their use to IGE."""
    useful_share: float = 0.4
    """The share of the bank that `gain` fills so; the rest separates objects left alike."""
    max_likeness: float = 0.975
    """To `gain`, questions whose chances of a yes correlate more than this are paraphrases."""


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
    recipe: Literal["paper", "improved", "both"] = "both"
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

    @property
    def recipes(self) -> tuple[str, ...]:
        return ("paper", "improved") if self.recipe == "both" else (self.recipe,)

    def plan(self, recipe: str) -> Recipe:
        """The settings of one of its recipes."""
        if recipe not in self.recipes:
            raise InputError(f"the run has no {recipe!r} recipe, only {self.recipe!r}")
        return getattr(self, recipe)
