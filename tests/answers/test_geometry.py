import numpy as np

from gw_jax.answers.geometry import from_mean, ranks_within, spatial_features


def test_spatial_features_of_the_top_left_quarter():
    features = spatial_features(np.array([[0.0, 0, 100, 50]]), np.array([[200.0, 100]]))
    assert features.tolist() == [[-1, 0, 0, 1, -0.5, 0.5, 1, 1]]


def test_ranks_match_counting():
    rng = np.random.default_rng(0)
    groups, values = rng.integers(6, size=60), rng.integers(8, size=60).astype(float)
    expected = [
        [np.sum(values[groups == g] < v), np.sum(values[groups == g] > v)]
        for g, v in zip(groups, values, strict=True)
    ]
    np.testing.assert_array_equal(ranks_within(groups, values), expected)


def test_an_offset_is_from_the_mean_of_the_objects_group():
    assert from_mean(np.array([2, 0, 2]), np.array([1.0, 5, 4])).tolist() == [-1.5, 0, 1.5]
