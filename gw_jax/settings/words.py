"""The settings of the word-level baselines."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from gw_jax.settings.optimiser import Optimiser

Decoding = Literal["greedy", "sampled", "beam"]
Tempering = Literal["none", "single", "parallel", "dynamic"]
WordQuestionerName = Literal["strub-supervised", "strub", "tpg-supervised", "tpg"]


@dataclass(frozen=True)
class Supervised(Optimiser):
    """A network that learns from the dialogues of successful games."""

    learning_rate: float = 6e-3
    epochs: int | float = 2
    """Passes over the games, or part of one; the best on the validation split is kept."""
    embedding: int = 64
    """The size of a word's vector."""
    width: int = 96
    """Of its LSTMs and hidden layers."""


@dataclass(frozen=True)
class Rewarded(Optimiser):
    """REINFORCE over words."""

    steps: int = 2000
    rounds: int = 5
    """The most questions in a training game."""
    baseline: Literal["learned", "running"] = "learned"
    """Predict the reward from the generator's state, or take its mean in the epoch so far."""
    tempering: Tempering = "none"
    """Sample at 1; at the hottest; at both; or hotter the more the likeliest word has been used."""
    coldest: float = 0.5
    """The dynamic temperature where the likeliest word has never been used."""
    hottest: float = 1.5
    """That where it is used in every question, and the temperature of single and parallel."""
    guesser_rate: float = 0.0
    """The guesser learns from the games that it wins, at this share of the learning rate."""


@dataclass(frozen=True)
class Baseline:
    """One paper's networks and training."""

    generator: Supervised = Supervised()
    guesser: Supervised = Supervised(epochs=3)
    reinforce: Rewarded = Rewarded()


@dataclass(frozen=True)
class Words:
    """The questioners that write their own questions."""

    settings: ClassVar[tuple[str, ...]] = ("trueA",)  # whose answers they train on

    questioners: tuple[WordQuestionerName, ...] = (
        "strub-supervised", "strub", "tpg-supervised", "tpg"
    )  # fmt: skip
    vocabulary: int = 600
    """The most words that they know, which are the commonest."""
    length: int = 8
    """The most words in a question."""
    history: int = 10
    """The most questions of a recorded dialogue that are read."""
    decoding: Decoding = "greedy"
    """How words are chosen in play."""
    beam: int = 20
    """The questions that beam search keeps."""
    strub: Baseline = Baseline()
    tpg: Baseline = Baseline(
        reinforce=Rewarded(rounds=8, baseline="running", tempering="dynamic", guesser_rate=0.1)
    )
