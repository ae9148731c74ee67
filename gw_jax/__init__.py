"""Goal-oriented visual dialog (GuessWhat?!) in JAX. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gw_jax.answerers import FixedAnswers, SampledAnswers
    from gw_jax.arena import play_games
    from gw_jax.belief import Belief
    from gw_jax.choice import sample
    from gw_jax.config import Config
    from gw_jax.errors import InputError
    from gw_jax.experiment.evaluate import Answers, evaluate
    from gw_jax.experiment.reproduce import reproduce
    from gw_jax.experiment.run import Run, load_run
    from gw_jax.experts import InformationGainExpert, TargetPosteriorExpert, information_gain
    from gw_jax.game import Observation, Scene
    from gw_jax.hosts import configure
    from gw_jax.live import Conversation
    from gw_jax.presets import preset
    from gw_jax.questioners import NoRepeats
    from gw_jax.rollout import Questioner, play
    from gw_jax.tables import Tables

__version__ = "0.1.0"

_NAMES = {
    "answerers": ("FixedAnswers", "SampledAnswers"),
    "arena": ("play_games",),
    "belief": ("Belief",),
    "choice": ("sample",),
    "config": ("Config",),
    "errors": ("InputError",),
    "experiment.evaluate": ("Answers", "evaluate"),
    "experiment.reproduce": ("reproduce",),
    "experiment.run": ("Run", "load_run"),
    "experts": ("InformationGainExpert", "TargetPosteriorExpert", "information_gain"),
    "game": ("Observation", "Scene"),
    "hosts": ("configure",),
    "live": ("Conversation",),
    "presets": ("preset",),
    "questioners": ("NoRepeats",),
    "rollout": ("Questioner", "play"),
    "tables": ("Tables",),
}
__all__ = [
    "Answers",
    "Belief",
    "Config",
    "Conversation",
    "FixedAnswers",
    "InformationGainExpert",
    "InputError",
    "NoRepeats",
    "Observation",
    "Questioner",
    "Run",
    "SampledAnswers",
    "Scene",
    "Tables",
    "TargetPosteriorExpert",
    "configure",
    "evaluate",
    "information_gain",
    "load_run",
    "play",
    "play_games",
    "preset",
    "reproduce",
    "sample",
]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"gw_jax.{module}"), name)
    raise AttributeError(f"module 'gw_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
