"""One recipe's questioners, played on the same games against the same answerer."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.arena import Outcomes
from gw_jax.data.export import game_records
from gw_jax.data.packed import Split
from gw_jax.data.subset import take_games
from gw_jax.experiment.dialogues import pairs, played_records, telling_games
from gw_jax.experiment.ledger import Ledger
from gw_jax.experiment.outside import Answers
from gw_jax.experiment.rows import Scores
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, play_each_length
from gw_jax.experiment.venues import Venue, venue_of


class Match(NamedTuple):
    run: Run
    split: Split
    venue: Venue
    scores: Scores  # at each length, by the questioner meant for it
    longest: dict[Entry, Outcomes]

    def dialogues(self) -> Iterator[dict[str, Any]]:
        """A few games, as they were recorded and as two questioners played them."""
        games = self.split.games
        for pair in pairs({entry.questioner: entry for entry in self.scores}):
            chosen = telling_games(games, [self.scores[entry][:, -1] for entry in pair])
            few, scenes = take_games(self.split, chosen).games, games.scene[chosen]
            said = {entry: [x[chosen] for x in self.longest[entry][:2]] for entry in pair}
            sides = [played_records(self.run, e, few, self.venue, scenes, said[e]) for e in pair]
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
    venue = venue_of(run, setup, split, answers)
    match, who = Match(run, split, venue, {}, {}), "oracle" if answers is None else "outside"
    for agent in agents:
        entry = Entry(setup.recipe, agent.name, setup.setting, who, split_name)
        once = cache(partial(venue.play, agent))
        match.scores[entry] = play_each_length(once, agent.by_length(setup), rounds).success
        match.longest[entry] = once(rounds)
    return match
