"""Where a recipe's agents play some games: on its tables, or word by word."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gw_jax.agents.agent import Agent, Setup
from gw_jax.agents.words.agents import LEXICON
from gw_jax.agents.words.games import WordScenes
from gw_jax.agents.words.playing import guesser_posteriors
from gw_jax.agents.words.recorded import wordings
from gw_jax.agents.words.speech import Transcript
from gw_jax.core.arena import Outcomes
from gw_jax.core.replay import beliefs_and_guesses, posteriors
from gw_jax.data.packed import Split
from gw_jax.experiment.ledger import Ledger, Query
from gw_jax.experiment.live import LiveTable, target_fields
from gw_jax.experiment.outside import Answers
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import play_agent


class Replayed(NamedTuple):
    """Dialogues as people read them."""

    beliefs: list[Float[np.ndarray, "rounds _"]]
    guessed: Int[np.ndarray, " games"]
    questions: Int[np.ndarray, "games rounds"]  # places among the texts
    texts: tuple[str, ...]

    @property
    def lengths(self) -> Int[np.ndarray, " games"]:
        """The questions that each game had. The empty text stands for none."""
        return np.array(list(map(bool, self.texts)))[self.questions].sum(axis=1)


class BankVenue:
    def __init__(
        self, run: Run, setup: Setup, split: Split, answers: Answers | Ledger | None
    ) -> None:
        self.run, self.setup, self.games = run, setup, split.games
        self.bank = bank = run.bank(setup.recipe)
        self.live = LiveTable(answers, self.games, bank) if isinstance(answers, Ledger) else None
        table = answers.about_targets(self.games, bank) if isinstance(answers, Answers) else None
        answerer = self.live.answerer if self.live else table
        self.tables = run.tables(setup.recipe, split, setup.setting, answerer)

    def play(self, agent: Agent, rounds: int) -> Outcomes:
        def against(answerer: Any) -> Outcomes:
            answered = self.tables._replace(answerer=answerer)
            return play_agent(agent, self.setup, self.run.store, answered, self.games, rounds)

        played = self.live.complete(against, rounds) if self.live else against(self.tables.answerer)
        return Outcomes(*(each[:, :rounds] for each in played))

    def replay(self, agent: Agent, scenes: np.ndarray, said: Sequence, seed: int) -> Replayed:
        """`said` has the questions and the answers of a game in each of those scenes."""

        def padded(games: np.ndarray) -> np.ndarray:
            return posteriors(self.tables, scenes[games], *(each[games] for each in said))

        counts = self.games.scenes.counts[scenes]
        return Replayed(*beliefs_and_guesses(padded, counts, seed), said[0], self.bank)


class WordVenue:
    def __init__(self, run: Run, setup: Setup, split: Split, ledger: Any) -> None:
        self.run, self.setup, self.split, self.ledger = run, setup, split, ledger
        self.games = split.games

    def play(self, agent: Any, rounds: int) -> Outcomes:
        def outsider(games: list[int], texts: list[str]) -> list[int]:
            asked = zip(games, texts, strict=True)
            return self.ledger.answers([Query(text, *targets[game]) for game, text in asked])

        targets = [] if self.ledger is None else target_fields(self.games)
        where = self.setup, self.run.store, self.split
        return agent.play(*where, rounds, outsider if targets else None)

    def replay(self, agent: Any, scenes: np.ndarray, said: Sequence, seed: int) -> Replayed:
        guesser, held = agent.player(self.setup, self.run.store).guesser, WordScenes.of(self.split)

        def padded(games: np.ndarray) -> np.ndarray:
            few = Transcript(*(each[games] for each in said))
            return guesser_posteriors(guesser, held, scenes[games], few)

        counts, known = self.games.scenes.counts[scenes], self.run.store.read(LEXICON)
        return Replayed(*beliefs_and_guesses(padded, counts, seed), *wordings(said[0], known))


Venue = BankVenue | WordVenue


def venue_of(
    run: Run, setup: Setup, split: Split, answers: Answers | Ledger | None = None
) -> Venue:
    """Without `answers`, the run's true oracle gives them."""
    return (BankVenue if setup.banked else WordVenue)(run, setup, split, answers)
