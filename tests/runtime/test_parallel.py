"""The same numbers on any mesh, in any chunks."""

import socket
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gw_jax.runtime import parallel

WORKER = Path(__file__).with_name("mesh_worker.py")


@pytest.mark.parametrize(("count", "chunk"), [(1, 4), (7, 100), (7, 2), (13, 3)])
def test_each_item_counts_once_in_a_gradient(count, chunk):
    def losses(weights, shared, items):
        return {"loss": weights[items]}

    step = jax.jit(lambda weights: parallel.mean_gradient(losses, weights, (), count, chunk))
    gradient, metrics = step(jnp.arange(16.0))
    np.testing.assert_allclose(gradient, (np.arange(16) < count) / count, rtol=1e-6)
    assert metrics["loss"] == pytest.approx((count - 1) / 2)


@pytest.mark.parametrize("flagged", [[], [5], [0, 3, 4, 6, 7, 8, 12]])
def test_only_the_flagged_items_count(flagged):
    @jax.jit
    def both(weights, among):
        gradient, _ = parallel.mean_gradient(
            lambda w, _, i: {"loss": w[i]}, weights, (), 13, 2, among
        )
        return gradient, parallel.map_among(scaled, 1, 2, 3, weights, among)

    among = np.isin(np.arange(13), flagged)
    gradient, mapped = both(jnp.arange(13.0), among)
    np.testing.assert_allclose(gradient, among / 13, rtol=1e-6)
    np.testing.assert_array_equal(mapped, among * (3 * np.arange(13) + 1))


def scaled(offset, factor, item):
    return item * factor + offset


@pytest.mark.parametrize(("count", "item_bytes"), [(1, 1), (11, 1), (11, 2**25), (3, 2**30)])
def test_each_item_is_mapped_once_and_in_order(count, item_bytes, each_tuning):
    items = np.arange(count, dtype=np.int32)
    mapped = parallel.tabulate(scaled, 1, np.int32(3), items, 2, item_bytes)
    np.testing.assert_array_equal(mapped, 3 * items + 1)


@pytest.mark.slow
def test_one_device_four_devices_and_two_unequal_processes_agree(start_python, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    meshes = {"one": [1], "four": [4], "host0": [1, address, 2, 0], "host1": [2, address, 2, 1]}
    workers = [start_python(WORKER, tmp_path / name, *mesh) for name, mesh in meshes.items()]
    for worker in workers:
        errors = worker.communicate(timeout=300)[1]
        assert worker.returncode == 0, errors
    one, *others = (dict(np.load(tmp_path / f"{name}.npz")) for name in meshes)
    for other in others:
        for name, expected in one.items():
            np.testing.assert_allclose(other[name], expected, atol=1e-5, err_msg=name)
