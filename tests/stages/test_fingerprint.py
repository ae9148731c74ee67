"""An edit changes a fingerprint if, and only if, it could change the result."""

import re
import sys

import pytest

from gw_jax.stages.fingerprint import Fingerprints

SOURCE = """
import argparse, functools, jax, numpy as np, optax
from flax import core, linen as nn, struct

STEPS, SIZES, KEY = 10, {"hidden": [4, 8]}, jax.random.key(3)
TABLE, ARGS = np.arange(5), argparse.Namespace(rate=0.5, out="here")

@functools.cache
def helper(x, power=2):
    return [x**power + n for n in range(STEPS) if n in {1, 6}]

@jax.jit
def compiled(x):
    return x - 7

def unused():
    return 11

@struct.dataclass
class Base:
    width: int = 12

    @property
    def doubled(self):
        return 13 * self.width

class Net(nn.Module):
    def __call__(self, x):
        return x + 21

class Slotted:
    __slots__ = ("size",)

    def __init__(self, size):
        self.size = size

WRAPPED = [
    nn.remat(Net),
    jax.jit(functools.partial(lambda x, y: x / 22, 1)),
    core.FrozenDict(weight=23),
    optax.MultiSteps(optax.sgd(24.0), 1),
    Slotted(27),
    min,
]

class Mine:
    label, changes_no_result = "Mine", ("label",)

    def __init__(self, optimiser):
        self.optimiser = optimiser

    def train(self):
        return helper(Base().doubled), compiled(TABLE), SIZES, KEY, ARGS.rate, self.train, WRAPPED

root = functools.partial(Mine(optax.adam(0.25)).train, 14)
"""


def fingerprint(source):
    module = sys.modules["edited"] = type(sys)("edited")
    try:
        exec(source, vars(module))
        return Fingerprints([], opaque=()).of(module.root)
    finally:
        del sys.modules["edited"]


@pytest.mark.parametrize(
    "old",
    [
        "10",
        "8",
        "(3)",
        "5)",
        "0.5",
        "=2",
        "**",
        "6",
        "- 7",
        "12",
        "13",
        "0.25",
        "adam",
        "14",
        "21",
        "22",
        "23",
        "24",
        "27",
        "min",
    ],
)
def test_any_edit_within_reach_counts(old):
    new = {"**": "*", "adam": "adamw", "min": "max"}.get(old) or re.sub(r"\d+", r"\g<0>9", old)
    assert fingerprint(SOURCE.replace(old, new)) != fingerprint(SOURCE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("11", "99"),
        ('"here"', '"there"'),
        ('"Mine"', '"My own"'),
        ("\ndef unused", "\n\n# a comment\n\ndef unused"),
        ("    return x - 7", '    "A docstring."\n    return (\n        x\n        - 7)'),
        ("class Mine:", 'class Mine:\n    "A docstring."'),
    ],
)
def test_no_other_does(old, new):
    assert old in SOURCE and fingerprint(SOURCE.replace(old, new)) == fingerprint(SOURCE)
