import jax
import numpy as np
from flax import struct

import gw_jax as gw
from gw_jax.runtime.devices import Program


def test_dataclasses_with_the_same_fields_never_share_compiled_code():
    """JAX confuses them only when their hashes meet, so it takes many to be sure of it."""
    classes = [struct.dataclass(type("Mine", (), {"number": n})) for n in range(60)]
    number_of = Program(lambda held, zero: zero + held[0].number)
    assert [int(number_of([each()], np.int32(0))) for each in classes] == list(range(60))


def test_a_users_own_jit_can_tell_the_experts_apart():
    experts = gw.InformationGainExpert(), gw.TargetPosteriorExpert()
    assert jax.tree.structure(experts[0]) != jax.tree.structure(experts[1])
