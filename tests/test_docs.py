"""The examples in the README and the API page run, and their own assertions hold."""

import re
from pathlib import Path

import pytest

import gw_jax as gw

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_examples_run(page, tiny_run, tmp_path, monkeypatch, capsys):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/world-quick").symlink_to(tiny_run.folder)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(example, names)
        assert capsys.readouterr().out
    assert names


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs/api.md").read_text()
    assert [name for name in gw.__all__ if f"`{getattr(gw, name).__name__}" not in page] == []
