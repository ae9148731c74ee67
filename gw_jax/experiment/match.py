"""One recipe's questioners, played on the same games against the same answerer."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.answerers import FixedAnswers
from gw_jax.core.arena import Outcomes
from gw_jax.core.tables import Tables
from gw_jax.data.export import game_records
from gw_jax.data.packed import Split
from gw_jax.data.subset import take_games
from gw_jax.experiment.dialogues import pairs, played_records, telling_games
from gw_jax.experiment.ledger import Ledger
from gw_jax.experiment.live import LiveTable
from gw_jax.experiment.outside import Answers
from gw_jax.experiment.rows import Scores
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, play_agent, play_each_length


class Match(NamedTuple):
    run: Run
    split: Split
    tables: Tables
    scores: Scores  # at each length, by the questioner meant for it
    longest: dict[Entry, Outcomes]

    def dialogues(self) -> Iterator[dict[str, Any]]:
        """A few games, as they were recorded and as two questioners played them."""
        games = self.split.games
        for pair in pairs({entry.questioner: entry for entry in self.scores}):
            chosen = telling_games(games, [self.scores[entry][:, -1] for entry in pair])
            few, place = take_games(self.split, chosen).games, (self.tables, games.scene[chosen])
            sides = [
                played_records(self.run, e, few, *place, *(x[chosen] for x in self.longest[e][:2]))
                for e in pair
            ]
            for recorded, *played in zip(game_records(few), *sides, strict=True):
                yield {"recorded": recorded, "played": played}


def play_match(
    run: Run,
    setup: Setup,
    agents: Sequence[Agent],
    split: Split,
    split_name: str,
    answers: Answers | Ledger | None,
    rounds: int,
) -> Match:
    """Without `answers`, the run's true oracle gives them."""
    games, bank = split.games, run.bank(setup.recipe)
    live = LiveTable(answers, games, bank) if isinstance(answers, Ledger) else None
    table = answers.about_targets(games, bank) if isinstance(answers, Answers) else None
    tables = run.tables(setup.recipe, split, setup.setting, live.answerer if live else table)

    def play(agent: Agent, length: int) -> Outcomes:
        def against(answerer: FixedAnswers | Any) -> Outcomes:
            answered = tables._replace(answerer=answerer)
            return play_agent(agent, setup, run.store, answered, games, length)

        played = live.complete(against, length) if live else against(tables.answerer)
        return Outcomes(*(each[:, :length] for each in played))

    match, who = Match(run, split, tables, {}, {}), "oracle" if answers is None else "outside"
    for agent in agents:
        entry = Entry(setup.recipe, agent.name, setup.setting, who, split_name)
        once = cache(partial(play, agent))
        match.scores[entry] = play_each_length(once, agent.by_length(setup), rounds).success
        match.longest[entry] = once(rounds)
    return match
