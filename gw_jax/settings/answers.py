"""The settings of the answer models, and of the bank of questions."""

from dataclasses import dataclass
from typing import Literal

from gw_jax.settings.optimiser import Optimiser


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
