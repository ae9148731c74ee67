"""The exchange between a questioner and a person at a terminal, or a pipe."""

import sys
from collections.abc import Sequence

import numpy as np
from rich.console import Console

from gw_jax.agents.words.agents import WordAgent
from gw_jax.agents.words.games import WordScenes
from gw_jax.agents.words.playing import Exchange, WordConversation
from gw_jax.cli.sketch import board, object_name
from gw_jax.core.answerers import FixedAnswers
from gw_jax.core.conversation import Conversation
from gw_jax.data.packed import ANSWERS, Scenes, Split
from gw_jax.errors import InputError
from gw_jax.experiment.run import Run
from gw_jax.runtime.terminal import printable

_REPLIES = {"y": 0, "yes": 0, "n": 1, "no": 1, "a": 2, "na": 2, "n/a": 2, "not applicable": 2}
_UNDO, _GUESS, _QUIT = ("u", "undo"), ("g", "guess"), ("q", "quit", "exit")
_HELP = "Reply y, n or n/a; u undoes, g guesses now, q quits; a number marks your object."


Talk = Conversation | WordConversation


def begin(run: Run, recipe: str, name: str, scene: Split, rounds: int) -> Talk:
    """A conversation about a split of one scene."""
    setup, agent = run.setup(recipe), run.agent(name)
    if agent.samples or agent.needs_detections:
        raise InputError(f"the {name} questioner cannot play live; choose --questioner ige")
    if agent.needs_features and run.config.image_features and not scene.features.size:
        raise InputError(
            f"the {name} questioner needs image features: make them with "
            "`gw-jax features --instances`" + ", or choose --questioner ige" * setup.banked
        )
    if isinstance(agent, WordAgent):
        player, scenes = agent.player(setup, run.store), WordScenes.of(scene)
        return WordConversation.of(Exchange.start(player, scenes, scene.games.scene, rounds))
    if rounds > setup.questions and not setup.plan.repeats:
        raise InputError(f"--rounds can be at most the bank's {setup.questions} questions")
    questioner = run.questioner(recipe, name, rounds=min(rounds, run.config.rounds))
    # The person answers, so the oracle's table is not worth computing.
    unused = np.zeros((len(scene.games.scenes.object_ids), setup.questions), np.int8)
    tables = run.tables(recipe, scene, answerer=FixedAnswers(unused))  # type: ignore[arg-type]
    return Conversation.start(questioner, tables)


class Interview:
    """The person's object is known here, to mark it and judge the guess, but to no questioner."""

    def __init__(
        self, title: str, scene: Scenes, bank: Sequence[str], start: Talk, rounds: int
    ) -> None:
        self.title, self.scene, self.bank, self.rounds = title, scene, bank, rounds
        self.history, self.answers = [start], list[int]()
        self.target: int | None = None
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.typed = sys.stdin.isatty()

    def hold(self) -> None:
        self._say(f"{self.title}. Think of one object.", "bold")
        self._draw()
        self._say(_HELP, "dim")
        while self._question_until_guess():
            self._guess()
            # A slip in the last answer can be undone too, but a pipe is not kept waiting.
            if not self.typed or self._read("Enter ends the game, u undoes:") not in _UNDO:
                return
            self._undo()

    def _question_until_guess(self) -> bool:
        """Whether a guess is wanted: it is at the end of the input too, but not on quitting."""
        while (turn := len(self.answers)) < self.rounds:
            asked = self.history[-1].question
            if not (question := asked if isinstance(asked, str) else self.bank[asked]):
                self._say("I have no more questions.", "bold")
                break
            reply = self._read(f"[{turn + 1}/{self.rounds}] {question}")
            if reply is None or reply in _GUESS:
                break
            if reply in _QUIT:
                return False
            self._hear(reply)
        return True

    def _hear(self, reply: str) -> None:
        numbers = [str(number + 1) for number in range(len(self.scene.object_ids))]
        if reply in _REPLIES:
            self.answers.append(_REPLIES[reply])
            self.history.append(self.history[-1].answer(_REPLIES[reply]))
            self._show(f"You answered {ANSWERS[self.answers[-1]]}.")
        elif reply in _UNDO:
            self._undo()
        elif reply in numbers:
            self.target = numbers.index(reply)
            self._show(
                f"Yours is {object_name(self.scene, self.target)}; the questioner is not told."
            )
        else:
            self._say(f"Not understood. {_HELP}", "yellow")

    def _undo(self) -> None:
        if not self.answers:
            self._say("There is nothing to undo.", "yellow")
            return
        self.history.pop()
        self._show(f"Took back {ANSWERS[self.answers.pop()]}.")

    def _guess(self) -> None:
        now = self.history[-1]
        self._say(f"My guess: {self._with_belief(now.guess)}.", "bold green")
        if self.target == now.guess:
            self._say("That is your object.")
        elif self.target is not None:
            self._say(f"Wrong: yours was {self._with_belief(self.target)}.")

    def _show(self, news: str) -> None:
        """The whole board on a terminal; elsewhere a line, which keeps a transcript short."""
        if self.console.is_terminal:
            self.console.print()
            self._draw()
        leaders = np.argsort(-self.history[-1].posterior, kind="stable")[:3].tolist()
        self._say(f"{news} Likeliest: {', '.join(map(self._with_belief, leaders))}.", "dim")

    def _with_belief(self, index: int) -> str:
        return f"{object_name(self.scene, index)} ({self.history[-1].posterior[index]:.0%})"

    def _draw(self) -> None:
        posterior = self.history[-1].posterior
        self.console.print(board(self.scene, posterior, self.target, self.console.options))

    def _read(self, prompt: str) -> str | None:
        """The next reply, or None at the end of the input."""
        self._say(prompt, "bold", end=" " if self.typed else "\n")
        line = sys.stdin.buffer.readline()
        if self.typed and not line:
            self.console.print()
        return line.decode("utf-8-sig", "replace").lower().strip(" \t\r\n.!") if line else None

    def _say(self, text: str, style: str = "", end: str = "\n") -> None:
        self.console.print(printable(text), style=style, end=end, soft_wrap=True)
