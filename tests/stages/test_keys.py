import pytest

from gw_jax.stages.keys import StageKey


@pytest.mark.parametrize(
    "parts",
    [
        (None, "vocabulary", None, None),
        (None, "oracle", "people", "2"),
        ("improved", "student", None, None),
        ("paper", "dagger-ige", "trueA", None),
        ("paper", "policy", "indA", "10"),
    ],
)
def test_a_name_gives_back_its_key(parts):
    assert StageKey.parse(StageKey(*parts).name) == StageKey(*parts)
