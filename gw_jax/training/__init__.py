"""Losses, update steps and the host loop that drives them."""

from gw_jax.settings.config import Dagger, Reinforce
from gw_jax.training.dagger import train_dagger
from gw_jax.training.reinforce import train_reinforce

__all__ = ["Dagger", "Reinforce", "train_dagger", "train_reinforce"]
