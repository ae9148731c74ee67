"""A games file, in any published layout, as packed arrays."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import count
from pathlib import Path

import numpy as np
from jaxtyping import Int

from gw_jax.data.packed import Games, Scenes
from gw_jax.data.records import GameRecord, SceneRecord, parse_game
from gw_jax.errors import InputError

# Cached arrays are filed under this number: raise it when a file would parse differently.
PARSER_VERSION = 1
MAX_LINE_BYTES = 16 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def read_games(path: Path) -> Games:
    """The games of a `.jsonl` or `.jsonl.gz` file, in the file's order."""
    games = pack_games(game for _, game in numbered_games(path))
    if not len(games):
        raise InputError(f"{path}: the file holds no games")
    return games


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        # Browsers unpack archives and keep their names, so the content decides.
        yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file


def numbered_games(path: Path) -> Iterator[tuple[int, GameRecord]]:
    """Each game with the number of its line."""
    with opened(path) as lines:
        for number in count(1):
            try:
                line = lines.readline(MAX_LINE_BYTES + 1)
                if not line:
                    return
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(f"the line is over the limit of {MAX_LINE_BYTES >> 20} MiB")
                if text := line.decode("utf-8-sig").strip():
                    yield number, parse_game(text)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{path}, line {number}: the archive is truncated or damaged ({error})"
                ) from None
            except UnicodeDecodeError:
                raise InputError(f"{path}, line {number}: the text is not UTF-8") from None
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None


def pack_games(games: Iterable[GameRecord]) -> Games:
    """Games share a scene only if the image and all its objects are the same."""
    scenes: dict[SceneRecord, int] = {}
    texts: dict[str, int] = {}
    rows, questions, answers = [], [], []
    for game in games:
        scene = scenes.setdefault(game.scene, len(scenes))
        rows.append((game.id, scene, game.target, game.status, len(game.turns)))
        for question, answer in game.turns:
            questions.append(texts.setdefault(question, len(texts)))
            answers.append(answer)
    ids, scene_of, target, status, lengths = np.array(rows, np.int64).reshape(-1, 5).T
    return Games(
        scenes=pack_scenes(list(scenes)),
        ids=ids.copy(),
        scene=scene_of.astype(np.int32),
        target=target.astype(np.int32),
        status=status.astype(np.int8),
        offsets=_offsets(lengths.tolist()),
        questions=np.array(questions, np.int32),
        answers=np.array(answers, np.int8),
        texts=tuple(texts),
    )


def pack_scenes(scenes: Sequence[SceneRecord]) -> Scenes:
    objects = [item for scene in scenes for item in scene.objects]
    return Scenes(
        image_ids=np.array([scene.image_id for scene in scenes], np.int64),
        image_sizes=np.array([(s.width, s.height) for s in scenes], np.float32).reshape(-1, 2),
        file_names=tuple(scene.file_name for scene in scenes),
        offsets=_offsets([len(scene.objects) for scene in scenes]),
        object_ids=np.array([item.id for item in objects], np.int64),
        categories=np.array([item.category for item in objects], np.int32),
        boxes=np.array([item.box for item in objects], np.float32).reshape(-1, 4),
    )


def _offsets(lengths: list[int]) -> Int[np.ndarray, " bounds"]:
    return np.cumsum([0, *lengths], dtype=np.int32)
