"""Goal-oriented visual dialog (GuessWhat?!) in JAX. Names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gw_jax.agents.agent import Agent
    from gw_jax.core.answerers import FixedAnswers, SampledAnswers
    from gw_jax.core.arena import play_games
    from gw_jax.core.belief import Belief
    from gw_jax.core.choice import sample
    from gw_jax.core.combinators import NoRepeats
    from gw_jax.core.conversation import Conversation
    from gw_jax.core.experts import InformationGainExpert, TargetPosteriorExpert, information_gain
    from gw_jax.core.rollout import Questioner, play
    from gw_jax.core.tables import Tables
    from gw_jax.core.views import Observation, Scene
    from gw_jax.errors import InputError
    from gw_jax.experiment.evaluate import evaluate
    from gw_jax.experiment.outside import Answers
    from gw_jax.experiment.reproduce import reproduce
    from gw_jax.experiment.run import Run, load_run
    from gw_jax.runtime.hosts import configure
    from gw_jax.settings.config import Config
    from gw_jax.settings.presets import preset

__version__ = "0.1.0"

_NAMES = {
    "agents.agent": ("Agent",),
    "core.answerers": ("FixedAnswers", "SampledAnswers"),
    "core.arena": ("play_games",),
    "core.belief": ("Belief",),
    "core.choice": ("sample",),
    "settings.config": ("Config",),
    "errors": ("InputError",),
    "experiment.evaluate": ("evaluate",),
    "experiment.outside": ("Answers",),
    "experiment.reproduce": ("reproduce",),
    "experiment.run": ("Run", "load_run"),
    "core.experts": ("InformationGainExpert", "TargetPosteriorExpert", "information_gain"),
    "core.views": ("Observation", "Scene"),
    "runtime.hosts": ("configure",),
    "core.conversation": ("Conversation",),
    "settings.presets": ("preset",),
    "core.combinators": ("NoRepeats",),
    "core.rollout": ("Questioner", "play"),
    "core.tables": ("Tables",),
}
__all__ = [
    "Agent",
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
