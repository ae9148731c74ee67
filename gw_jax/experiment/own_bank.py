"""The user's own questions, in place of those that a recipe would choose."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.data.packed import Games
from gw_jax.data.records import MAX_WORDS, naming
from gw_jax.data.wording import as_question, question_counts, words
from gw_jax.errors import InputError
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.progress import say
from gw_jax.settings.config import Config
from gw_jax.settings.presets import changed

MAX_CHARACTERS = 10_000_000


def with_own_bank(config: Config) -> Config:
    """The settings with any `bank` read into `questions`, and each recipe's bank of their size."""
    if config.bank is None and not config.questions:
        return config
    source = "--questions" if config.bank is None else config.bank
    questions = _distinct(source, config.questions if config.bank is None else _lines(source))
    if not questions:
        raise InputError(f"{source}: holds no question")
    for name in config.banked:
        recipe = config.plan(name)
        most = max(config.rounds, recipe.dagger.rounds)
        if len(questions) < most and not recipe.repeats:
            raise InputError(
                f"{source}: has {len(questions)} distinct questions, but the {name} recipe asks "
                f"{most} in a game and repeats none"
            )
    sizes = dict.fromkeys(("paper", "improved"), {"bank": {"size": len(questions)}})  # noqa: RUF024
    return changed(replace(config, bank=None, questions=questions), sizes)


def _lines(source: str) -> list[str]:
    with naming(Path(source)), local_path(source).open(encoding="utf-8") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source}: a bank may have at most {MAX_CHARACTERS:,} characters")
    if "\0" in text:
        raise InputError(f"{source}: the text is not UTF-8")
    return text.split("\n")


def _distinct(source: str, lines: Iterable[str]) -> tuple[str, ...]:
    """In order, each in its first spelling."""
    spellings: dict[tuple[str, ...], str] = {}
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte-order mark in the middle.
        question = as_question(unicodedata.normalize("NFC", line.replace("\ufeff", "")))
        if (count := len(words(question))) > MAX_WORDS:
            raise InputError(f"{source}, line {number}: {count} words; the limit is {MAX_WORDS}")
        spellings.setdefault(words(question), question)
    return tuple(filter(None, spellings.values()))


def name_unknown_words(config: Config, train: Games) -> None:
    if not config.questions:
        return
    known = {"?", *Vocabulary.of(question_counts(train), config.min_word_count).known}
    unknown = {text: [w for w in words(text) if w not in known] for text in config.questions}
    if odd := {text: each for text, each in unknown.items() if each}:
        say(
            f"The oracle cannot understand {len(odd)} of your {len(unknown)} questions. It reads "
            f"all words alike that the training games use under {config.min_word_count} times:"
        )
    for text, each in odd.items():
        say(f"  {text} ({', '.join(dict.fromkeys(each))})")
