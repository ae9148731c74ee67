"""The settings that every kind of training has."""

from dataclasses import dataclass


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
