import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pcgen_tf import data, ops
from pcgen_tf.data import twins
from pcgen_tf.data.surfaces import sample_triangles
from tests import references
from tests.clouds import surfaces

# Shape k has x = k throughout, and its points are numbered by y.
NUMBERED = np.stack(np.meshgrid(np.arange(10), np.arange(50), 0, indexing="ij"), -1)[:, :, 0]


def test_each_shape_is_centred_with_a_unit_diagonal_even_far_from_the_origin():
    near, far = (
        data.ShapeSet(30 * surfaces(2, 40) + shift, 40).to_array()
        for shift in (0, np.array([4e6, 5e5, 0]))
    )
    assert_allclose(near.min(axis=1) + near.max(axis=1), 0, atol=1e-6)
    assert_allclose(np.linalg.norm(np.ptp(near, axis=1), axis=1), 1, rtol=1e-6)
    assert_allclose(far, near, atol=1e-6)


def test_each_pass_has_every_shape_in_a_new_order_with_new_points():
    def two_passes(**options):
        dataset = data.ShapeSet(NUMBERED, 8, "none").to_dataset(4, **options)
        assert len(dataset) == 3
        return [np.concatenate(list(dataset)) for _ in range(2)]

    first, second = two_passes()
    assert sorted(first[:, 0, 0]) == sorted(second[:, 0, 0]) == list(range(10))
    assert (first[:, 0, 0] != second[:, 0, 0]).any()
    assert set(first[first[:, 0, 0] == 0][0, :, 1]) != set(second[second[:, 0, 0] == 0][0, :, 1])
    assert_array_equal(two_passes(), [first, second])
    assert_array_equal(*two_passes(shuffle=False))


def test_a_split_shares_no_shape():
    rest, held = (
        set(part.to_array()[:, 0, 0]) for part in data.ShapeSet(NUMBERED, 8, "none").split(0.3)
    )
    assert (len(held), rest | held, rest & held) == (3, set(range(10)), set())


@given(count=st.integers(1, 160))
def test_resampling_repeats_no_point_before_all_are_taken(count):
    uses = np.bincount(data.resample(NUMBERED, count)[3, :, 1], minlength=50)
    assert uses.sum() == count
    assert np.ptp(uses) <= 1


def test_surfaces_are_sampled_by_area():
    triangle = np.array([[[0, 0, 0], [1, 0, 0], [0, 1, 0.0]]])
    points = sample_triangles(
        np.vstack([triangle, triangle * [3, 1, 1] + [0, 0, 1]]), 10_000, np.random.default_rng(0)
    )
    assert points[:, 2].mean() == pytest.approx(0.75, abs=0.02)
    assert_allclose(points[points[:, 2] == 0].mean(axis=0), [1 / 3, 1 / 3, 0], atol=0.02)


@pytest.mark.parametrize("family", data.FAMILIES)
def test_built_in_shapes_are_symmetric_varied_and_repeatable(family):
    shapes = data.make_shapes(family, 40, 1024)
    assert_array_equal(shapes[:2], data.make_shapes(family, 2, 1024))
    to_mirror_image = ops.chamfer_distance(shapes, shapes * np.float32([-1, 1, 1])).numpy()
    to_another = ops.chamfer_distance(shapes, np.roll(shapes, 1, axis=0)).numpy()
    assert np.median(to_another) > 3 * to_mirror_image.max()


def test_each_normalisation_keeps_what_it_says():
    sizes, places = np.array([60, 80, 100])[:, None, None], 40 * np.eye(3)[:, None] + 4e6
    unit = np.stack(list(data.ShapeSet(surfaces(3, 20)).clouds))
    expected = {"shape": unit, "centered": unit * sizes, "dataset": unit * sizes + places}
    for name, clouds in expected.items():
        shapes = data.ShapeSet(unit * sizes + places, 20, name)
        assert_allclose(
            np.sort(shapes.to_array(), axis=1), np.sort(clouds, axis=1), rtol=0, atol=1e-4
        )
        (batch,) = shapes.to_dataset(3, shuffle=False)
        assert 0.2 < np.abs(shapes.frame.apply(batch.numpy())).max() < 1
        assert_allclose(np.sort(batch, axis=1), np.sort(clouds, axis=1), rtol=0, atol=1e-4)


def test_biased_and_farthest_sampling():
    dense = data.make_shapes("chair", 1, 20_000)[0]
    uniform, biased, farthest = (
        references.distances(*[data.resample(dense, 200, 0, way)] * 2)
        for way in ("uniform", "biased", "farthest")
    )
    assert (biased <= 0.2).sum(axis=1).max() >= 100 > (uniform <= 0.2).sum(axis=1).max()
    gaps = [np.sort(table)[:, 1].min() for table in (biased, uniform, farthest)]
    assert gaps[0] > 0
    assert gaps[2] > 3 * gaps[1]
    first, second = (set(data.resample(dense, 9, seed, "farthest")[:, 0]) for seed in (0, 1))
    assert first != second


def test_augmentations():
    clouds, rng = np.tile(np.float32([[1, 2, 3]]), (2000, 1, 1)), np.random.default_rng(0)
    turned = data.Augmentation(rotation=30).apply(clouds, "z", rng)[:, 0]
    angles = np.degrees(np.arctan2(turned[:, 1], turned[:, 0]) - np.arctan2(2, 1))
    assert_allclose([angles.min(), angles.max()], [-30, 30], atol=0.5)
    assert_allclose(np.hypot(turned[:, 0], turned[:, 1]), np.sqrt(5), rtol=1e-6)
    assert_array_equal(turned[:, 2], 3)
    mirrored = data.Augmentation(mirror="y").apply(clouds, "z", rng)[:, 0]
    assert_array_equal(np.unique(mirrored, axis=0), [[1, -2, 3], [1, 2, 3]])
    factors = data.Augmentation(scaling=0.1).apply(clouds, "y", rng) / clouds
    assert_allclose(
        [factors.min(), factors.max(), np.ptp(factors, axis=2).max()], [0.9, 1.1, 0], atol=2e-3
    )
    noise = data.Augmentation(jitter=0.01).apply(clouds, "y", rng) - clouds
    assert noise.std() == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("normalization", ["shape", "centered", "dataset"])
def test_samplings_of_one_surface_stay_on_one_side(normalization):
    dense = data.make_shapes("chair", 20, 3072)
    second = dense[:, 1024:] * (80 if normalization == "shape" else 1)
    second = second + (0 if normalization == "dataset" else 500)
    names = [str(k % 20) for k in range(40)]
    shapes = data.ShapeSet([*dense[:, :1024], *second], 64, normalization, names)
    for seed in range(3):
        rest, held = (set(part.catalog.names) for part in shapes.split(0.3, seed))
        assert (len(held), rest & held) == (6, set())


def test_a_set_of_nothing_but_twins_can_still_be_split():
    clouds = data.make_shapes("chair", 1, 4 * 1024).reshape(4, 1024, 3)
    assert list(map(len, data.ShapeSet(clouds).split(0.25))) == [3, 1]


def test_a_large_family_of_twins_takes_few_comparisons(monkeypatch):
    chairs = data.make_shapes("chair", 3, 60 * 512)
    clouds = [*chairs[0].reshape(60, 512, 3), *chairs[1:, :512]]
    compare, calls = twins.Surfaces._are_twins, []
    monkeypatch.setattr(twins.Surfaces, "_are_twins", lambda *x: calls.append(1) or compare(*x))
    held = data.ShapeSet(clouds, names=["twin"] * 60 + ["a", "b"]).split(0.1)[1]
    assert set(held.catalog.names) == {"a", "b"}
    assert len(calls) < 5 * len(clouds)
