"""Whole games: the rollout, the arena and live play."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct

import gw_jax as gw
from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.policy import Policy
from gw_jax.agents.random import RandomQuestioner
from gw_jax.bench import reference
from gw_jax.core import arena, replay, sizes
from gw_jax.core.choice import greedy, scripted
from gw_jax.core.experts import mixture_of_experts
from gw_jax.core.seating import by_group_and_scene, plan_seating, seat
from gw_jax.runtime.tuning import ACCELERATOR, CPU, tuned

IGE, TPE = gw.InformationGainExpert(), gw.TargetPosteriorExpert()
KEY = jax.random.key(0)


@pytest.fixture(params=[0, 32], ids=["seated", "few"])
def each_path(request, monkeypatch):
    monkeypatch.setattr(arena, "_FEW_GAMES", request.param)


def every_game(counts):
    return np.repeat(np.arange(len(counts)), counts), np.concatenate([np.arange(n) for n in counts])


def bisecting_table(bits):
    """Question q asks for bit q of the object's number."""
    yes = (np.arange(2**bits)[:, None] >> np.arange(bits)) & 1
    return np.stack([yes, 1 - yes], axis=1)


def test_ige_halves_the_candidates_with_every_answer(each_path):
    played = gw.play_games(IGE, gw.Tables.of(bisecting_table(4)), *every_game([16]), 4)
    np.testing.assert_allclose(played.success, np.tile([1 / 8, 1 / 4, 1 / 2, 1], (16, 1)))


def test_games_match_a_plain_numpy_player(random_tables, each_tuning):
    counts = [3, 7, 1, 25]
    tables = random_tables(counts)
    played = gw.play_games(IGE, tables, *every_game(counts), 2)
    all_probs = np.split(np.asarray(tables.model.probs, np.float64), np.cumsum(counts)[:-1])
    for game, (scene, target) in enumerate(zip(*every_game(counts), strict=True)):
        probs, belief = all_probs[scene], np.full(counts[scene], 1 / counts[scene])
        for turn, question in enumerate(played.questions[game]):
            marginal = np.einsum("c,caq->aq", belief, probs)
            gain = np.einsum("c,caq->q", belief, probs * np.log(probs / marginal))
            assert gain[question] == pytest.approx(gain.max(), abs=1e-5)
            assert played.answers[game, turn] == probs[target, :, question].argmax()
            belief = belief * probs[:, played.answers[game, turn], question]
            belief /= belief.sum()
            assert played.success[game, turn] == (belief.argmax() == target)


@pytest.mark.parametrize("questioner", [IGE, TPE, gw.NoRepeats(IGE), mixture_of_experts()])
def test_zeros_padding_lies_and_100_rounds_give_no_nan(questioner):
    lies = gw.FixedAnswers(np.random.default_rng(0).integers(3, size=(8, 3)))
    probs = np.pad(bisecting_table(3), ((0, 0), (0, 1), (0, 0)))  # the third answer is impossible
    game = gw.Tables.of(probs, [5, 3], lies).game(1, 2, size=9)
    assert np.isfinite(gw.play(questioner, game, KEY, 100).logits).all()


@pytest.mark.parametrize("questioner", [IGE, TPE])
def test_reordering_objects_changes_nothing(random_tables, questioner):
    probs = np.asarray(random_tables([9], sharpness=1.0).model.probs)
    order, scenes = np.random.default_rng(1).permutation(9), np.zeros(9, int)
    before = gw.play_games(questioner, gw.Tables.of(probs), scenes, order, 4)
    after = gw.play_games(questioner, gw.Tables.of(probs[order]), scenes, np.arange(9), 4)
    jax.tree.map(np.testing.assert_array_equal, before, after)


@pytest.mark.parametrize("targets", [[[0]], [[2, 0, 1]]])
def test_outcomes_are_read_only_and_shaped_like_the_targets(each_path, targets):
    played = gw.play_games(IGE, gw.Tables.of(bisecting_table(2)), [0], targets, 2)
    assert all(x.shape == (*np.shape(targets), 2) and not x.flags.writeable for x in played)
    bits = np.array(targets)[..., None] >> played.questions & 1
    np.testing.assert_array_equal(played.answers, 1 - bits)


def test_size_groups_and_shared_scenes_change_nothing(random_tables, monkeypatch, each_tuning):
    counts = np.array([3, 6, 9, 14, 30, 4, 5])
    tables = random_tables(counts.tolist())
    scenes, targets = np.arange(7), np.random.default_rng(0).integers(counts[:, None], size=(7, 3))
    flat = gw.play_games(IGE, tables, scenes.repeat(3), targets.ravel(), 2)
    monkeypatch.setattr(arena, "_FEW_GAMES", 0)
    monkeypatch.setattr(sizes, "_FINE_FROM", 0)
    grouped = gw.play_games(IGE, tables, scenes, targets, 2)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b.reshape(21, 2)), flat, grouped)


@pytest.mark.parametrize("seed", range(5))
def test_games_side_by_side_keep_to_a_scene_and_none_is_lost(random_tables, monkeypatch, seed):
    monkeypatch.setattr(sizes, "_FINE_FROM", 0)
    rng = np.random.default_rng(seed)
    counts, scenes = rng.integers(1, 30, size=40), rng.geometric(0.1, size=1 + 40 * seed) % 40
    seating = plan_seating(random_tables([2]), counts, scenes, 1, widest=4, blind=False)
    order = by_group_and_scene(seating, counts, scenes)
    seated = jax.jit(seat, static_argnums=0)(seating, scenes, order)
    rows, places = jax.device_get(seated)
    assert (rows.ravel()[places] == np.arange(len(scenes))).all() and rows.size < 2.5 * len(scenes)
    assert (scenes[rows] == scenes[rows[:, :1]]).all() and rows.min() >= 0 and rows.shape[1] <= 4
    padded, lengths, _ = zip(*seating.groups, strict=True)
    assert (np.repeat(padded, lengths) == sizes.padded_sizes(counts[scenes[rows[:, 0]]])).all()


def test_a_scene_in_blocks_gets_the_best_questions(random_tables):
    tables, target = random_tables([27]), 26  # the object that the padding copies
    questions, answers, _ = gw.play_games(IGE, tables, [0], [target], 3)
    probs = np.asarray(tables.model.probs, np.float64)
    regret = reference.regret(reference.information_gain, probs, target, questions[0], answers[0])
    assert regret < 1e-5


def test_a_game_draws_the_same_beside_any_others(random_tables):
    tables, scenes = random_tables([5, 3, 4]), np.array([2, 0, 0, 1, 0, 0, 2, 0])
    few = gw.play_games(IGE, tables, scenes, np.arange(8) % 3, 3, choose=gw.sample)
    many = np.tile(scenes, 5), np.arange(40) % 3
    for choices in CPU, ACCELERATOR:
        with tuned(choices):
            played = gw.play_games(IGE, tables, *many, 3, choose=gw.sample)
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b[:8]), few, played)


def test_the_blind_policy_cannot_depend_on_the_target_or_the_objects(random_tables):
    answers = gw.FixedAnswers(np.tile(np.arange(12) % 3, (6, 1)))
    tables, others = (random_tables([6], seed=seed, answerer=answers) for seed in (0, 1))
    others = others._replace(features=tables.features)
    policy = Policy.untrained(BlindNetwork(12, 8), tables, KEY)
    games = tables.game(0, 0, 6), tables.game(0, 4, 6), others.game(0, 2, 6)
    first, *rest = (gw.play(policy, game, KEY, 4).logits for game in games)
    assert all(np.array_equal(first, logits) for logits in rest)
    assert not np.allclose(first[0], first[1])
    assert policy.sees is gw.Observation and gw.Observation._fields == ("features",)


def test_tpe_scores_fixed_answers_as_it_would_certain_ones(random_tables):
    game = random_tables([6]).game(0, 3, 6)
    certain = game._replace(answerer=gw.SampledAnswers(game.answerer.answer_probs(3)))
    fixed, sampled = (gw.play(TPE, each, KEY, 3).logits for each in (game, certain))
    np.testing.assert_allclose(fixed, sampled, atol=1e-6)


def test_the_mixture_is_ige_and_then_tpe(random_tables):
    game, script = random_tables([6]).game(0, 3, 6), scripted(jnp.arange(5))
    mixed, ige, tpe = (
        gw.play(q, game, KEY, 5, script).logits for q in (mixture_of_experts(), IGE, TPE)
    )
    np.testing.assert_allclose(mixed, np.concatenate([ige[:4], tpe[4:]]), atol=1e-6)


def test_unrolling_changes_nothing(random_tables):
    game = random_tables([6]).game(0, 3, 6)
    rolled, unrolled = (gw.play(IGE, game, KEY, 3, gw.sample, unroll) for unroll in (False, True))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), rolled, unrolled)


def test_no_repeats_asks_every_question_once(random_tables):
    questioner, tables = gw.NoRepeats(RandomQuestioner(12)), random_tables([5])
    played = gw.play_games(questioner, tables, *every_game([5]), 12, choose=gw.sample)
    assert (np.sort(played.questions) == np.arange(12)).all()
    assert len({tuple(game) for game in played.questions}) == 5


def test_sampled_answers_follow_the_table():
    probs = np.array([[[0.7], [0.2], [0.1]]], np.float32)
    tables = gw.Tables.of(probs, answerer=gw.SampledAnswers(probs))
    answers = gw.play_games(IGE, tables, np.zeros(2000, int), np.zeros(2000, int), 5).answers
    np.testing.assert_allclose(np.bincount(answers.ravel()) / 10_000, [0.7, 0.2, 0.1], atol=0.02)


def test_a_questioner_can_be_shown_other_objects_than_it_guesses_among(each_path):
    tables, seen = gw.Tables.of(bisecting_table(2)), gw.Tables.of(bisecting_table(2)[::2])
    played = gw.play_games(IGE, tables, *every_game([4]), 1, seen=seen)
    assert played.questions.ravel().tolist() == [1] * 4  # the only bit in which those two differ
    assert played.success.ravel().tolist() == [0.5] * 4


def test_live_play_asks_what_the_rollout_asks_and_can_undo(random_tables):
    tables = random_tables([4, 8])
    played = gw.play_games(gw.NoRepeats(IGE), tables, [1], [5], 3)
    history = [gw.Conversation.start(gw.NoRepeats(IGE), tables, scene=1)]
    for answer in played.answers[0]:
        history[-1].answer((answer + 1) % 3)  # a reply that is taken back
        history.append(history[-1].answer(answer))
    assert [turn.question for turn in history[:3]] == played.questions[0].tolist()
    assert (history[-1].guess == 5) == played.success[0, -1]


@struct.dataclass
class Stubborn:
    """Always has the same logits, and notes the type of the view that it is given."""

    scores: object
    sees: object = struct.field(pytree_node=False, default=gw.Observation)
    shown = []  # noqa: RUF012

    def init(self, view):
        self.shown.append(type(view))

    def logits(self, carry):
        return jnp.asarray(self.scores, jnp.float32)

    def observe(self, carry, question, answer):
        return None


def ways_to_play(questioner, tables, choose=gw.sample):
    yield lambda: gw.play_games(questioner, tables, [0], [1], 2, choose=choose)
    yield lambda: gw.play_games(gw.NoRepeats(questioner), tables, [0], [1], 2)
    yield lambda: gw.play(questioner, tables.game(0, 1, 4), KEY, 2, choose)
    yield lambda: gw.Conversation.start(questioner, tables)


@pytest.mark.parametrize("sees", [None, "Observation", object])
def test_a_questioner_that_names_no_view_is_shown_nothing(sees):
    Stubborn.shown.clear()
    for play in ways_to_play(Stubborn(np.zeros(2), sees), gw.Tables.of(bisecting_table(2))):
        with pytest.raises(gw.InputError, match=r"\.sees must be the class"):
            play()
    assert not Stubborn.shown


def test_a_subclass_of_the_blind_view_is_blind():
    Stubborn.shown.clear()
    questioner = Stubborn(np.zeros(2), type("Mine", (gw.Observation,), {}))
    for play in ways_to_play(questioner, gw.Tables.of(bisecting_table(2))):
        play()
    assert set(Stubborn.shown) == {gw.Observation}


@pytest.mark.parametrize("sees", [gw.Observation, gw.Scene])
def test_one_nan_logit_is_refused(each_tuning, sees):
    broken, tables = Stubborn(np.array([np.nan, 1]), sees), gw.Tables.of(bisecting_table(2))
    for play in ways_to_play(broken, tables):
        with pytest.raises(gw.InputError, match="logits hold a NaN"):
            play()
    compiled = jax.jit(gw.play, static_argnums=3)(broken, tables.game(0, 1, 4), KEY, 2)
    assert compiled.questions.tolist() == [-1, -1]


@pytest.mark.parametrize("choose", [greedy, gw.sample])
def test_a_nan_is_noticed_anywhere_in_a_large_batch(choose, each_tuning):
    logits = np.random.default_rng(0).standard_normal((2000, 200), np.float32)
    logits[np.arange(200), np.arange(200)] = np.nan
    moves = jax.jit(jax.vmap(lambda row: choose(row, jnp.float32(0.5), 0)))(logits)
    np.testing.assert_array_equal(moves == -1, np.arange(2000) < 200)


@pytest.mark.parametrize("scores", [[np.inf, 1], [1, -np.inf]])
def test_an_infinite_logit_forces_or_forbids_a_move(scores):
    tables = gw.Tables.of(bisecting_table(2))
    played = gw.play_games(Stubborn(np.array(scores)), tables, [0], [1], 9, choose=gw.sample)
    assert not played.questions.any()


@pytest.mark.parametrize("game", [(0, 7, 5), (0, 2, 5), (0, 8, 9), (0, -1, 8), (1, 0, 8)])
def test_a_game_that_does_not_exist_or_fit_is_never_played(game):
    tables = gw.Tables.of(bisecting_table(3))
    with pytest.raises(gw.InputError, match="must be among them, and the size"):
        tables.game(*game)
    traced = jax.jit(gw.Tables.game, static_argnums=3)(tables, *game)
    assert not traced.scene.present.any() and np.isnan(traced.scene.features).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: gw.Tables.of(p[0]), "objects, answers, questions"),
        (lambda p: gw.Tables.of(p * 2), "sum to 1"),
        (lambda p: gw.Tables.of(p * np.nan), "sum to 1"),
        (lambda p: gw.Tables.of(p, [3, 3]), "sum to 4"),
        (lambda p: gw.Tables.of(p, [4, 0]), "at least one object"),
        (lambda p: gw.Tables.of(p, answerer=gw.FixedAnswers(np.full((4, 2), 2))), "from 0 to 1"),
        (lambda p: gw.Tables.of(p, answerer=gw.SampledAnswers(p[:, :1])), "must be"),
        (lambda p: gw.Tables.of(p, answerer=gw.SampledAnswers(p * np.nan)), "sum to 1"),
        (lambda p: gw.Tables.of(p, features=[[np.nan]]), "finite row"),
        (lambda p: gw.play_games(TPE, (t := gw.Tables.of(p)), [0], [0], 1, seen=t), "a target"),
        (
            lambda p: gw.play_games(RandomQuestioner(3), gw.Tables.of(p), [0], [0], 1),
            "each of 2 questions",
        ),
        (lambda p: gw.play_games(IGE, gw.Tables.of(p), [0], [4], 1), "index among"),
        (lambda p: gw.play_games(IGE, gw.Tables.of(p), [1], [0], 1), "from 0 to 0"),
        (lambda p: gw.Conversation.start(TPE, gw.Tables.of(p)), "see the target"),
        (lambda p: gw.Conversation.start(IGE, gw.Tables.of(p)).answer(2), "from 0 to 1"),
    ],
)
def test_bad_tables_and_games_are_refused(call, message):
    with pytest.raises(gw.InputError, match=message):
        call(bisecting_table(2))


def test_one_huge_scene_pads_no_other():
    counts = np.append(np.arange(3, 21), 1000)
    assert sizes.padded_sizes(counts).tolist() == [20] * 18 + [1000]
    assert sizes.padded_sizes(counts, 10**6)[[0, -2, -1]].tolist() == [5, 20, 1000]
    assert set(sizes.padded_sizes(np.arange(50, 150))) == {149}


def test_beliefs_and_guesses_keep_their_games_across_size_groups(random_tables):
    tables, scenes = random_tables([3, 90, 5]), np.array([0, 1, 2, 2, 0])
    played = gw.play_games(IGE, tables, scenes, np.arange(5) % 3, 2)

    def padded(games):
        return gw.posteriors(tables, scenes[games], *(each[games] for each in played[:2]))

    beliefs, guessed = replay.beliefs_and_guesses(padded, np.asarray(tables.counts)[scenes], 0)
    for game, scene in enumerate(scenes):
        probs = np.split(np.asarray(tables.model.probs, np.float64), [3, 93])[scene]
        exact = reference.posteriors(probs, played.questions[game], played.answers[game])[1:]
        np.testing.assert_allclose(beliefs[game], exact, atol=1e-6)
        assert guessed[game] == exact[-1].argmax()


def test_conversations_of_all_usual_sizes_share_their_programs(random_tables, caplog):
    tables = random_tables([4, 1, 20, 7, 21])
    gw.Conversation.start(IGE, tables, 0).answer(0)
    with jax.log_compiles():
        usual = [gw.Conversation.start(IGE, tables, scene).answer(1) for scene in (1, 2, 3)]
        assert "Compiling" not in caplog.text
        large = gw.Conversation.start(IGE, tables, 4)
        assert "Compiling" in caplog.text
    assert [len(game.posterior) for game in (*usual, large)] == [1, 20, 7, 21]
    assert [game.posterior.sum() for game in (*usual, large)] == pytest.approx([1] * 4)
