"""The examples in the docs run, and the one that trains by PPO learns."""

import re
from pathlib import Path

import pytest

import gw_jax as gw

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/evaluate.md", "docs/env.md"])
def test_the_examples_run(page, run_copy, tmp_path, monkeypatch, capsys):
    (tmp_path / "runs").mkdir()
    run_copy.rename(tmp_path / "runs/world-quick")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(example, names)
        assert capsys.readouterr().out
    assert names
    if page == "docs/env.md":
        over_random = names["result"]["differences"][2]
        assert over_random["minus"] == "improved/random/trueA" and over_random["ci95"][0] > 0
        assert sum(names["curve"][-10:]) / 10 > sum(names["curve"][:10]) / 10 + 0.05


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in gw.__all__ if f"`{getattr(gw, name).__name__}" not in page] == []
