"""Pretrained word vectors: reading them, and one vector for a whole question."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import numpy as np
from jaxtyping import Float
from safetensors import SafetensorError, safe_open

from gw_jax.data.packed import Games
from gw_jax.data.records import naming
from gw_jax.data.wording import words
from gw_jax.errors import InputError
from gw_jax.runtime.paths import local_path

MOST_WORDS = 100_000  # of a text file, which lists the commonest first
_MODEL_FILES = "vocab.txt", "model.safetensors"
_WITHIN_A_WORD = "##"  # WordPiece's mark
_SCALE = 0.15  # larger inputs saturate the network in its first updates
_LONGEST_WORD = 100  # letters, as in WordPiece


class WordVectors(NamedTuple):
    entries: tuple[str, ...]  # words, or WordPiece's parts of words
    table: Float[np.ndarray, "entries size"]

    def rows(self) -> dict[str, int]:
        """Of an entry that is listed twice, the first."""
        return {entry: row for row, entry in reversed(list(enumerate(self.entries)))}

    def pooled(self, questions: Sequence[Sequence[str]]) -> Float[np.ndarray, "questions size"]:
        """Weighted sums of their words' vectors. A word that cannot be spelt adds nothing."""
        rows = self.rows()

        @cache
        def vector(word: str) -> np.ndarray:
            parts = word_parts(word, rows)
            return self.table[parts].sum(axis=0, dtype=np.float32) / max(len(parts), 1)

        pooled = np.zeros((len(questions), self.table.shape[1]), np.float32)
        for out, said in zip(pooled, questions, strict=True):
            for place, word in enumerate(said):
                # People name the object first, and what is near it later.
                out += _SCALE * (1 + 2 * 0.7**place) / len(said) ** 0.5 * vector(word)
        return pooled


def word_parts(word: str, rows: dict[str, int]) -> list[int]:
    """In turn, the row of the longest entry that the rest of the word starts with."""
    parts: list[int] = []
    while 0 < len(word) <= _LONGEST_WORD:
        mark = _WITHIN_A_WORD if parts else ""
        end = next((n for n in range(len(word), 0, -1) if mark + word[:n] in rows), None)
        if end is None:
            return []
        parts.append(rows[mark + word[:end]])
        word = word[end:]
    return parts


def located(source: str) -> str:
    """A name on the hub as it is, and a path made absolute, even if its file is gone."""
    path = local_path(source)
    is_path = path.exists() or path.suffix in (".txt", ".vec") or source.startswith(("~", "."))
    return str(path.absolute()) if is_path else source


def vectors_for(source: str, games: Games) -> WordVectors:
    """Those vectors, if they know the games' words."""
    vectors = read_vectors(source)
    used = Counter(word for text in games.texts for word in words(text) if word.isalpha())
    common, rows = used.most_common(100), vectors.rows()
    unknown = [word for word, _ in common if not word_parts(word, rows)]
    if 2 * len(unknown) > len(common):
        raise InputError(f"{source}: has no vector for most common words, such as {unknown[0]!r}")
    return vectors


def read_vectors(source: str) -> WordVectors:
    """From a text file, or a BERT model's folder or name on the hub; centred, of unit variance."""
    with naming(path := Path(source)):
        if path.is_file():
            entries, table = _from_text(path)
        else:
            entries, table = _from_model(*(_model_file(source, name) for name in _MODEL_FILES))
        if not (np.isfinite(table).all() and (table != table[:1]).any()):
            raise ValueError("needs finite vectors for two or more words, not all alike")
    table = table - table.mean(axis=0)
    return WordVectors(tuple(map(str.lower, entries)), (table / table.std()).astype(np.float16))


def _from_text(path: Path) -> tuple[list[str], np.ndarray]:
    """GloVe's layout, or word2vec's and fastText's, which begin with two sizes."""
    entries, rows = list[str](), list[np.ndarray]()
    with path.open(encoding="utf-8-sig", newline="\n") as file:
        for number, line in enumerate(islice(file, MOST_WORDS), 1):
            fields = line.rstrip().replace("\t", " ").split(" ")
            is_header = number == 1 and len(fields) == 2 and all(map(str.isdecimal, fields))
            if is_header or not line.strip():
                continue
            size = len(rows[0]) if rows else len(fields) - 1  # a later word may hold spaces
            try:
                rows.append(np.array(fields[1:][-size:], np.float32).reshape(max(size, 1)))
            except ValueError:
                raise ValueError(f"line {number} is not a word and then its vector") from None
            entries.append(" ".join(fields[:-size]))
    return entries, np.array(rows)


def _model_file(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source, name)
    if Path(source).is_absolute():
        raise ValueError("no such file or folder")
    try:
        return Path(huggingface_hub.hf_hub_download(source, name))
    except Exception as error:  # the hub lets through those of whichever HTTP library it uses
        raise InputError(
            "no such file or folder, and the Hugging Face hub gave no "
            f"{name} for that name ({type(error).__name__})"
        ) from None


def _from_model(vocabulary: Path, weights: Path) -> tuple[list[str], np.ndarray]:
    entries = vocabulary.read_text("utf-8").removesuffix("\n").split("\n")
    try:
        with safe_open(weights, "numpy") as file:
            names = [name for name in file.offset_keys() if name.endswith("word_embeddings.weight")]
            table = file.get_tensor(names[0]) if names else np.empty(0)
    except SafetensorError as error:
        raise ValueError(f"{weights.name} cannot be read ({error})") from None
    if table.ndim != 2 or len(table) < len(entries):
        raise ValueError(f"{weights.name} has no `word_embeddings` for all of {vocabulary.name}")
    return entries, table[: len(entries)].astype(np.float32)
