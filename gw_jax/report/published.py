"""Figures quoted from Table 1 of Chang and Peng (2019): success in percent on GuessWhat?!."""

from typing import NamedTuple

from gw_jax.agents import BUILT_IN

SOURCE = "Chang and Peng (2019), Table 1"
DATA = "GuessWhat?!"


class Quoted(NamedTuple):
    """`percent` is by the number of questions asked."""

    questioner: str
    sees: str
    percent: dict[int, float]

    @property
    def label(self) -> str:
        return BUILT_IN[self.questioner].label


def _ige(*percent: float) -> Quoted:
    return Quoted("ige", "objects", dict(enumerate(percent, 1)))


def _policy(*percent: float) -> Quoted:
    return Quoted("policy", "image", dict(enumerate(percent, 1)))


BY_SETTING: dict[str, tuple[Quoted, ...]] = {
    "trueA": (
        Quoted("aqm", "detected objects", {3: 63.76, 10: 81.96}),
        _ige(32.78, 56.26, 70.71, 77.32, 80.00, 81.03, 81.56, 81.79, 82.09, 82.24),
        _policy(31.92, 48.25, 60.18, 68.27, 69.32, 75.86, 78.07, 80.96, 81.65, 82.45),
    ),
    "depA": (
        Quoted("aqm", "detected objects", {3: 63.63, 5: 72.89, 10: 78.72}),
        _ige(31.72, 54.71, 70.23, 76.60, 78.58, 79.22, 79.29, 79.44, 79.71, 79.71),
        _policy(31.39, 47.58, 55.73, 67.77, 68.65, 75.55, 77.26, 79.13, 80.49, 80.68),
    ),
    "indA": (
        Quoted("aqm", "detected objects", {5: 66.73}),
        _ige(32.29, 52.83, 63.91, 67.94, 69.77, 70.40, 70.94, 71.15, 71.26, 71.43),
        _policy(31.15, 45.65, 54.26, 64.27, 66.95, 71.52, 73.60, 74.85, 75.83, 76.31),
    ),
}

# The table gives these one figure each, with no number of questions.
OTHERS = {"Strub et al.": 58.4, "Zhao et al.": 74.31, "Humans": 84.4}
# The first two again, at the numbers of questions that their authors' code asks.
WORD_LEVEL = (
    Quoted("strub", "image", {5: OTHERS["Strub et al."]}),
    Quoted("tpg", "image", {8: OTHERS["Zhao et al."]}),
)
