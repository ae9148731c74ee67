"""A scene drawn in characters, beside the belief in each of its objects."""

from itertools import product

import numpy as np
from jaxtyping import Float, Int
from rich.box import SQUARE, Box
from rich.console import ConsoleOptions
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from gw_jax.data.categories import CATEGORY_NAMES
from gw_jax.data.packed import Scenes

Cells = dict[tuple[int, int], tuple[str, str]]  # the character and style at (column, row)

_COLOURS = ("cyan", "yellow", "magenta", "green", "red", "blue")
_LEGEND_COLUMNS, _BAR_COLUMNS = 38, 12
_RULED_OUT = 0.1  # times the leader's probability


def object_name(scene: Scenes, index: int) -> str:
    return f"{index + 1} {CATEGORY_NAMES[int(scene.categories[index])]}"


def board(
    scene: Scenes,
    posterior: Float[np.ndarray, " objects"],
    target: int | None,
    options: ConsoleOptions,
) -> Table:
    """The boxes and their legend, in which unlikely objects fade and the target has a star."""
    styles = [
        _COLOURS[index % len(_COLOURS)]
        if belief >= _RULED_OUT * posterior.max()
        else "bright_black"
        for index, belief in enumerate(posterior)
    ]
    legend = Table.grid(padding=(0, 1))
    for index, (belief, style) in enumerate(zip(posterior.tolist(), styles, strict=True)):
        name = Text(object_name(scene, index) + "*" * (index == target), style)
        bar = Text(("#" if options.ascii_only else "■") * round(_BAR_COLUMNS * belief), style)
        legend.add_row(name, f"{belief:4.0%}", bar)
    room = max(options.max_width - _LEGEND_COLUMNS, 16), max(options.size.height - 6, 8)
    picture = sketch(scene, posterior, styles, room, SQUARE.substitute(options))
    both = Table.grid(padding=(0, 1))
    both.add_row(Panel(picture, padding=0, expand=False, border_style="dim"), legend)
    return both


def sketch(
    scene: Scenes,
    posterior: Float[np.ndarray, " objects"],
    styles: list[str],
    room: tuple[int, int],
    lines: Box,
) -> Text:
    """The numbered boxes, in at most `room` columns and rows, with the likeliest on top."""
    shape = scene.image_sizes[0] * (2, 1)  # a character is twice as tall as it is wide
    size = np.maximum(shape * np.min(np.minimum(room, (96, 28)) / shape), 4).astype(int)
    x, y, width, height = scene.boxes.T
    corners = np.stack([x, y, x + width, y + height], 1).reshape(-1, 2, 2)
    corners = (corners / scene.image_sizes[0] * size).astype(int).clip(0, size - 1)
    cells: Cells = {}
    for index in np.argsort(posterior, kind="stable"):
        cells |= _outline(corners[index], styles[index], lines)
    cells |= _numbers(corners[:, 0], styles, size)
    rows = (
        Text.assemble(*(cells.get((column, row), " ") for column in range(size[0])))
        for row in range(size[1])
    )
    return Text("\n", no_wrap=True).join(rows)


def _outline(corners: Int[np.ndarray, "2 2"], style: str, lines: Box) -> Cells:
    (left, top), (right, bottom) = corners.tolist()
    marks = dict.fromkeys(product(range(left, right), (top, bottom)), lines.top)
    marks |= dict.fromkeys(product((left, right), range(top, bottom)), lines.mid_left)
    marks |= {(left, bottom): lines.bottom_left, (right, bottom): lines.bottom_right}
    marks |= {(left, top): lines.top_left, (right, top): lines.top_right}
    return {place: (mark, style) for place, mark in marks.items()}


def _numbers(
    corners: Int[np.ndarray, "objects 2"], styles: list[str], size: Int[np.ndarray, " 2"]
) -> Cells:
    """Each number, at the place nearest its box's corner where it touches no other."""
    cells: Cells = {}
    for index, (left, top) in enumerate(corners.tolist()):
        digits = str(index + 1)
        places = product(range(size[0] - len(digits) + 1), range(size[1]))
        for x, y in sorted(places, key=lambda at: abs(at[0] - left) + 2 * abs(at[1] - top)):
            if not any((x + step, y) in cells for step in range(-1, len(digits) + 1)):
                style = f"bold reverse {styles[index]}"
                cells |= {(x + step, y): (digit, style) for step, digit in enumerate(digits)}
                break
    return cells
