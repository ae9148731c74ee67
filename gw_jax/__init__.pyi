# The public names. `__init__.py` loads each on first use, so that --help is instant.
from .agents.agent import Agent as Agent
from .core.answerers import FixedAnswers as FixedAnswers
from .core.answerers import SampledAnswers as SampledAnswers
from .core.arena import play_games as play_games
from .core.belief import Belief as Belief
from .core.choice import sample as sample
from .core.combinators import NoRepeats as NoRepeats
from .core.conversation import Conversation as Conversation
from .core.experts import InformationGainExpert as InformationGainExpert
from .core.experts import TargetPosteriorExpert as TargetPosteriorExpert
from .core.experts import information_gain as information_gain
from .core.rollout import Questioner as Questioner
from .core.rollout import play as play
from .core.tables import Tables as Tables
from .core.views import Observation as Observation
from .core.views import Scene as Scene
from .errors import InputError as InputError
from .experiment.evaluate import evaluate as evaluate
from .experiment.outside import Answers as Answers
from .experiment.reproduce import reproduce as reproduce
from .experiment.run import Run as Run
from .experiment.run import load_run as load_run
from .runtime.hosts import configure as configure
from .settings.config import Config as Config
from .settings.presets import preset as preset

__version__: str
