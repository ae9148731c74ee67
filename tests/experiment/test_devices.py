"""A whole run with the accelerator's choices: its results, its programs, and what crosses."""

import re
from collections import Counter
from typing import NamedTuple

import hlo_cost
import jax
import numpy as np
import programs
import pytest

import gw_jax as gw
from gw_jax.data.corpus import load_corpus
from gw_jax.runtime import devices
from gw_jax.runtime.tuning import ACCELERATOR, CPU, tuned, tuning
from gw_jax.settings.presets import changed

EACH_KIND_OF_STAGE = {
    "paper": {"settings": ["trueA"], "questioners": ["tpe", "policy"], "mixture_ablation": False},
    "improved": {"settings": ["depA"], "questioners": ["aqm", "tree", "sighted"]},
}


class Watched(NamedTuple):
    run: gw.Run
    programs: list  # (name, whether it trains, its trace)
    uploads: Counter  # of shapes
    downloads: Counter


@pytest.fixture(scope="module")
def watched(tiny_config, tmp_path_factory):
    traces, uploads, downloads = {}, Counter(), Counter()
    array = type(devices.place(0))
    call, place, download = devices.Program.in_place, devices.place, array.__array__

    def spied_call(program, *args):
        trace = program.trace(*args)
        traces[id(trace.jaxpr)] = programs.name_of(program, *args), program.training, trace
        return call(program, *args)

    def spied_place(value):
        if (placed := place(value)) is not value:
            uploads[placed.shape] += 1
        return placed

    def spied_download(value, *args, **options):
        downloads[value.shape] += 1
        return download(value, *args, **options)

    with pytest.MonkeyPatch.context() as patch, tuned(ACCELERATOR):
        patch.setattr(devices.Program, "in_place", spied_call)
        patch.setattr(devices, "place", spied_place)
        patch.setattr(array, "__array__", spied_download)
        run = gw.reproduce(changed(tiny_config, EACH_KIND_OF_STAGE), tmp_path_factory.mktemp("run"))
    return Watched(run, list(traces.values()), uploads, downloads)


@pytest.fixture(scope="module")
def lowered(watched):
    return [
        (name, training, trace.lower(lowering_platforms=("cuda", "tpu")).as_text())
        for name, training, trace in watched.programs
    ]


@pytest.mark.slow
def test_it_learns_and_scores_as_with_the_cpus_choices(watched, tiny_run):
    if tuning() is not CPU:
        pytest.skip("`tiny_run` has the accelerator's choices too")
    # `tiny_run` scores an ensemble as people, and this run has none.
    for name in watched.run.manifest.stages.keys() - {"oracle-scores-test-people"}:
        pairs = zip(
            *(jax.tree.leaves(r.store.arrays(name)) for r in (watched.run, tiny_run)), strict=True
        )
        for ours, theirs in pairs:
            np.testing.assert_allclose(ours, theirs, atol=1e-3, err_msg=name)


@pytest.mark.slow
def test_no_table_crosses_and_the_features_go_up_once(watched, world):
    train, bank = load_corpus(world).train, len(watched.run.bank("paper"))
    scenes, objects = len(train.games.scenes), len(train.games.scenes.categories)
    assert watched.uploads[train.features.shape] == 1
    assert watched.downloads[(ACCELERATOR.updates,)]  # metrics do, so downloads are being seen
    assert not [shape for shape in watched.downloads if len(shape) > 1 and shape[0] == scenes]
    for shape in watched.uploads | watched.downloads:
        assert not (shape[:1] == (objects,) and shape[-1] == bank), shape


@pytest.mark.slow
def test_three_lengths_of_game_share_a_program(watched):
    names = [name for name, *_ in watched.programs]
    assert names.count("reinforce_step") == 2  # the blind policy's, and the sighted one's


@pytest.mark.slow
def test_every_program_lowers_for_cuda_and_tpu_and_never_calls_the_host(lowered):
    assert not [name for name, _, text in lowered if re.search("callback|infeed|outfeed", text)]


def products(text):
    return [line for line in text.splitlines() if "stablehlo.dot_general" in line]


@pytest.mark.slow
def test_only_training_leaves_a_products_precision_to_the_device(lowered):
    exact = {name for name, training, text in lowered if products(text) and not training}
    assert {"_answer_row", "_model_row", "_pair", "play_seated", "image_clusters"} <= exact
    for name, training, text in lowered:
        assert training or all("[HIGHEST, HIGHEST]" in line for line in products(text)), name


@pytest.mark.parametrize("name", ["ige", "tree", "sighted"])
def test_beliefs_and_their_scores_are_exact_in_any_program(tiny_run, name):
    """They also run within training, and within a user's own `jit`."""
    game = tiny_run.tables("improved", tiny_run.split()).game(0, 0, size=50)
    play = jax.jit(gw.play, static_argnums=3)
    found = products(
        play.lower(tiny_run.questioner("improved", name), game, jax.random.key(0), 2).as_text()
    )
    assert found and all("[HIGHEST, HIGHEST]" in line for line in found)


def collisions(text):
    """Scatters that may add floats into one place, which a GPU does in any order."""
    scatters = re.findall(r'"stablehlo.scatter".*?\}\) :[^\n]*', text, re.DOTALL)
    adding = [scatter for scatter in scatters if re.search(r"stablehlo.add.*f32", scatter)]
    apart = "input_batching_dims|unique_indices = true|tensor<1xi32>"  # the last has one index
    return [scatter for scatter in adding if not re.search(apart, scatter)]


@pytest.mark.slow
def test_no_gradient_collides(lowered):
    assert {name for name, _, text in lowered if collisions(text)} == {"grow"}  # the tree's sums


@pytest.mark.slow
def test_the_h100_script_compiles_every_program_that_a_run_does(watched):
    config = changed(watched.run.config, {"rounds": 1, "paper": {"dagger": {"rounds": 1}}})
    variants = "people", "dagger-", "reinforce-", "paper-"  # of other jobs, and slow to trace
    jobs = [job for name, job in programs.jobs(config).items() if not name.startswith(variants)]
    traced = [programs.traced(job, devices.mesh()) for job in jobs]
    assert {name for name, *_ in watched.programs} <= {name for job in traced for name, _ in job}


def test_traffic_counts_loops_switches_and_gathers():
    hlo = """
%pick (a: f32[100], b: s32[2]) -> f32[2] {
  ROOT %g = f32[2]{0} gather(%a, %b), slice_sizes={1}
}
%body (t: (f32[100], s32[2])) -> f32[2] {
  %table = f32[100]{0} get-tuple-element(%t), index=0
  %rows = s32[2]{0} get-tuple-element(%t), index=1
  ROOT %f = f32[2]{0} fusion(%table, %rows), kind=kLoop, calls=%pick
}
%other (x: bf16[10,5]) -> bf16[10,5] {
  %x = bf16[10,5]{1,0} parameter(0)
  ROOT %c = bf16[10,5]{0,1} copy(%x)
}
ENTRY %main (t: (f32[100], s32[2])) -> f32[2] {
  %w = (f32[2]{0}, pred[]) while(%t), body=%body, backend_config={"known_trip_count":{"n":"3"}}
  ROOT %s = f32[2]{0} conditional(%i, %t, %x), branch_computations={%body, %other}
}
"""
    assert hlo_cost.cost(hlo) == (3 + 1, 3 * (8 + 8 + 8) + 2 * 100)
