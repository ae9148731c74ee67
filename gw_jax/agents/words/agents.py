"""The word-level questioners as agents, with the stages that train them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gw_jax.agents.agent import Agent, Setup
from gw_jax.agents.words.games import WordOracle, WordScenes, games_in_a_chunk
from gw_jax.agents.words.generators import Generator, StrubGenerator, TpgGenerator
from gw_jax.agents.words.guessers import Guesser, MemoryGuesser, StrubGuesser
from gw_jax.agents.words.playing import (
    Outsider,
    Player,
    guesser_successes,
    play_words,
)
from gw_jax.agents.words.reading import WordNetwork
from gw_jax.agents.words.recorded import Recorded, common_words, transcribed
from gw_jax.agents.words.rewarded import Team, rewarded_training
from gw_jax.agents.words.speech import Writer
from gw_jax.agents.words.supervised import supervised_training
from gw_jax.answers.models import LARGEST, TRUE_ORACLE, VOCABULARY, answer_network
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.core.arena import Outcomes
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Observation
from gw_jax.data.packed import Games, Split
from gw_jax.errors import InputError
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.rows import take
from gw_jax.settings.config import Config
from gw_jax.settings.words import Baseline
from gw_jax.stages.keys import LINES, Arrays, StageKey, Store, seed_for
from gw_jax.stages.stage import Stage, Work
from gw_jax.training.loop import fit
from gw_jax.training.memory import Needs, activation_bytes, weight_bytes

LEXICON = StageKey("words", "vocabulary", form=LINES)
_LIKELY_WORDS = 10_000  # at most, for an estimate that is made before they are counted


class Family(NamedTuple):
    """One paper's networks. Its settings are under `--words.NAME`."""

    name: str
    generator: type[Generator]
    guesser: type[WordNetwork]

    def settings(self, config: Config) -> Baseline:
        return getattr(config.words, self.name)

    def key(self, role: str) -> StageKey[Arrays]:
        """Of its supervised "generator" or "guesser", or of both after "reinforce"."""
        return StageKey("words", f"{self.name}-{role}")

    def network(self, store: Store, role: str, dtype: str = "float32") -> WordNetwork:
        words = len(Vocabulary(store.read(LEXICON)))
        return getattr(self, role)(words, getattr(self.settings(store.config), role), dtype)

    def team(self, store: Store, rewarded: bool, dtype: str = "float32") -> Team:
        def part(kind: Any, role: str) -> Any:
            stored = store.read(self.key("reinforce" if rewarded else role))
            return kind(self.network(store, role, dtype), stored[role] if rewarded else stored)

        return replicate(Team(part(Writer, "generator"), part(Guesser, "guesser")))

    def recorded_successes(self, store: Store, games: Games) -> Float[np.ndarray, " games"]:
        """Those of its supervised guesser, which needs no image."""
        guesser = Guesser(self.network(store, "guesser"), store.read(self.key("guesser")))
        scenes = WordScenes.of(Split(games, np.empty((len(games.scenes), 0), np.float32)))
        return guesser_successes(guesser, scenes, recorded_games(store, games))[:, -1]


STRUB = Family("strub", StrubGenerator, StrubGuesser)
TPG = Family("tpg", TpgGenerator, MemoryGuesser)


def families(config: Config) -> list[Family]:
    """Those that the run trains."""
    names = config.words.questioners if "words" in config.recipes else ()
    return [each for each in (STRUB, TPG) if any(name.startswith(each.name) for name in names)]


def recorded_games(store: Store, games: Games) -> Recorded:
    settings = store.config.words
    return transcribed(games, store.read(LEXICON), settings.history, settings.length)


def word_oracle(store: Store) -> WordOracle:
    samples, network = store.config.answers == "sampled", answer_network(store, "trueA")
    vocabularies = store.read(VOCABULARY), Vocabulary(store.read(LEXICON))
    return WordOracle.of(network, samples, store.read(TRUE_ORACLE), *vocabularies)


def _lexicon(work: Work) -> tuple[str, ...]:
    config = work.config
    return common_words(work.train.games, config.min_word_count, config.words.vocabulary)


def _successful(work: Work) -> list[tuple[WordScenes, Recorded]]:
    """The training and the validation games, as later stages keep them."""

    def of(split: Split) -> tuple[WordScenes, Recorded]:
        return WordScenes.of(split), take(recorded_games(work, split.games), split.games.successful)

    return work.hold(LARGEST, lambda: [of(work.train), of(work.valid)], "words")


def _supervised(family: Family, role: str, work: Work) -> Arrays:
    network, config = family.network(work, role, work.config.dtype), work.config
    options: dict[str, Any] = {"seed": work.seed(), "chunk": config.chunk}
    training = supervised_training(network, *_successful(work), **options)
    return fit(training, work.monitor).extra.params


def _rewarded(family: Family, work: Work) -> Arrays:
    config, (scenes, _) = work.config, _successful(work)[0]
    team, settings = family.team(work, False, config.dtype), family.settings(config).reinforce
    options: dict[str, Any] = {"seed": work.seed(), "chunk": config.chunk}
    inputs = team, scenes, word_oracle(work), settings, config.words.length
    team = fit(rewarded_training(*inputs, **options), work.monitor).params
    return {"generator": team.writer.params, "guesser": team.guesser.params}


class WordAgent(Agent):
    """It writes its own questions, and has a guesser of its own."""

    sees = Observation
    rivals: tuple[str, ...] = ()
    family: Family
    rewarded = False

    def stages(self, setup: Setup) -> Sequence[Stage]:
        family, stages = self.family, list[Stage]([Stage(LEXICON, (), _lexicon)])
        for role in "guesser", "generator":
            stages.append(Stage(family.key(role), (LEXICON,), partial(_supervised, family, role)))
        if self.rewarded:
            needs: tuple = VOCABULARY, TRUE_ORACLE, *(stage.key for stage in stages)
            stages.append(Stage(family.key("reinforce"), needs, partial(_rewarded, family)))
        return stages

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        raise InputError(f"{self.name} writes its own questions, so it plays in the words recipe")

    def player(self, setup: Setup, store: Store) -> Player:
        writer, guesser, _ = self.family.team(store, self.rewarded)
        seed = seed_for(setup.config, "scoring")
        return Player(writer, guesser, store.read(LEXICON), setup.config.words, seed)

    def play(
        self,
        setup: Setup,
        store: Store,
        split: Split,
        rounds: int,
        outsider: Outsider | None = None,
    ) -> Outcomes:
        """Without an `outsider`, the true oracle answers."""
        games = WordScenes.of(split), (split.games.scene, split.games.target)
        return play_words(self.player(setup, store), *games, outsider or word_oracle(store), rounds)

    def memory(self, setup: Setup, train: Split) -> Iterator[Needs]:
        words, flag = setup.config.words, f"--words.{self.family.name}"
        settings, known = self.family.settings(setup.config), min(words.vocabulary, _LIKELY_WORDS)
        places = words.length * max(words.history, 2 * settings.reinforce.rounds)
        chunk = games_in_a_chunk(setup.config.chunk, places)
        for role in "generator", "guesser":
            sizes = getattr(settings, role)
            weights = (sizes.width + sizes.embedding) * (known + 8 * sizes.width)
            batch = max(sizes.batch, settings.reinforce.batch)
            yield {
                f"{flag}.{role}.width": weight_bytes(weights),
                "--chunk": activation_bytes(places * (2 * known + 30 * sizes.width), batch, chunk),
                "--words.history": 8 * len(train.games) * words.history * words.length,
            }


class SupervisedStrubAgent(WordAgent):
    name, label = "strub-supervised", "Strub, supervised"
    family = STRUB


class StrubAgent(SupervisedStrubAgent):
    name, label = "strub", "Strub"
    rivals, rewarded = ("strub-supervised", "policy"), True


class SupervisedTpgAgent(WordAgent):
    name, label = "tpg-supervised", "TPG, supervised"
    family = TPG


class TpgAgent(SupervisedTpgAgent):
    name, label = "tpg", "TPG"
    rivals, rewarded = ("tpg-supervised", "strub", "policy"), True
