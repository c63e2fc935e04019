from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sksubrec.datasets import make_scenes
from sksubrec.segmentation import load_proposal_model
from sksubrec.segmentation._candidates import distinct, fill_holes
from sksubrec.segmentation._coverage import choose_segments, pairwise_overlaps
from sksubrec.segmentation._hierarchy import LEVEL_SIZES, build_hierarchy


@pytest.fixture(scope="module")
def hierarchy():
    return build_hierarchy(make_scenes(1, random_state=0).data[0].image, load_proposal_model())


@pytest.fixture
def members(hierarchy):
    chances = np.linspace(0.1, 1, 8)[:, None]
    return np.random.default_rng(0).random((8, len(hierarchy.graph))) < chances


def test_levels_are_nested_partitions_of_the_planned_sizes(hierarchy):
    levels = hierarchy.levels
    assert tuple(len(level.graph) for level in levels) == LEVEL_SIZES[-len(levels) :]
    for fine, coarse in pairwise(levels):
        assert len(set(zip(fine.ancestors, coarse.ancestors, strict=True))) == len(fine.graph)
        labels = coarse.ancestors[hierarchy.superpixels]
        assert_allclose(coarse.graph.areas, np.bincount(labels.flat) / labels.size, rtol=1e-4)


def test_contours_average_the_strengths_of_the_boundaries_above_them(hierarchy):
    expected = []
    for level in hierarchy.levels:
        strengths = dict(zip(map(tuple, level.graph.edges), level.strengths, strict=True))
        pairs = np.sort(level.ancestors[hierarchy.graph.edges], axis=1)
        expected.append([strengths.get(tuple(pair), 0) for pair in pairs])
    assert_allclose(hierarchy.contours, np.mean(expected, axis=0), rtol=1e-5)


def test_holes_are_filled_as_on_pixels(hierarchy, members):
    filled = fill_holes(hierarchy.graph, members)
    assert (filled != members).any()
    for before, after in zip(members, filled, strict=True):
        expected = ndimage.binary_fill_holes(before[hierarchy.superpixels])
        assert_array_equal(after[hierarchy.superpixels], expected)


def test_pairwise_overlaps_are_those_of_the_pixels(hierarchy, members):
    masks = members[:, hierarchy.superpixels]
    expected = [[(a & b).sum() / (a | b).sum() for a in masks] for b in masks]
    assert_allclose(pairwise_overlaps(members, hierarchy.graph.areas), expected, rtol=1e-4)


def test_distinct_keeps_first_occurrences_in_order(members):
    assert_array_equal(distinct(members[[5, 5, 2, 5, 0, 2]]), [0, 2, 4])


def test_a_weaker_object_is_chosen_before_a_near_copy():
    spans = [(0, 100), (0, 30), (0, 31), (1, 30), (70, 80)]
    members = np.array([[start <= i < stop for i in range(100)] for start, stop in spans])
    scores = np.float32([0.05, 0.8, 0.8, 0.8, 0.4])[:, None].repeat(2, axis=1)
    overlaps = pairwise_overlaps(members, np.ones(100, np.float32))
    chosen, prominence = choose_segments(overlaps, scores, 2)
    assert_array_equal(chosen, [1, 4])
    assert prominence[0] > 0.7 > 0.2 > prominence[1]
