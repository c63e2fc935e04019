"""Tree matching and the sums of RELIEF."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sksubrec.subcategories import RelevanceClassifier
from sksubrec.subcategories._matching import Comparison, DescribedTree, Patterns
from sksubrec.subcategories._matching_kernel import MAX_PARTS, MAX_REGIONS
from sksubrec.subcategories._relief import Points, distances, expected_margins

forms = pytest.mark.parametrize("form", ["chain", "star"])


def parents_of(form, n_nodes):
    return np.arange(n_nodes) - 1 if form == "chain" else np.minimum(np.arange(n_nodes) - 1, 0)


@pytest.fixture
def compare(frozen):
    """Beside a pattern of like parts, a tree whose regions have the given similarity to them."""

    def make(parents, similarities, part_parents, offset=0):
        n_parts, blank = len(part_parents), np.zeros(len(parents), np.float32)
        frames, descriptors = np.ones((len(parents), 3), "f"), frozen(similarities[:, None], "f")
        tree = DescribedTree(
            None, frozen(parents, np.int32), blank, frames, None, blank, None, descriptors
        )
        patterns = Patterns(
            frozen([part_parents], np.int32),
            frozen(np.ones((1, n_parts)), "f"),
            frozen(np.full((1, n_parts, 3), offset), "f"),
            frozen(np.ones((1, n_parts, 1)), "f"),
        )
        return Comparison(tree, patterns)

    return make


@forms
@pytest.mark.parametrize("part_form", ["chain", "star"])
@pytest.mark.parametrize("n_regions", [1, 2, MAX_PARTS, MAX_REGIONS])
@pytest.mark.parametrize("n_parts", [1, 2, MAX_PARTS])
def test_parts_take_the_best_regions_that_nest_as_they_do(
    compare, pattern, form, part_form, n_regions, n_parts
):
    similarities = pattern(n_regions)
    comparison = compare(parents_of(form, n_regions), similarities, parents_of(part_form, n_parts))
    gains, partners = comparison.match(np.zeros(1, np.intp), np.zeros(1, np.intp))
    # A chain and a star have no more than a root and one other node in common.
    n_matched = n_parts - 1 if form == part_form else min(n_parts - 1, 1)
    best = np.sort(similarities[1:])[::-1][:n_matched]
    assert gains.sum() == pytest.approx(similarities[0] + best.sum(), abs=1e-5)
    taken = partners[partners >= 0]
    assert len(set(taken)) == len(taken) == 1 + np.count_nonzero(best)
    assert_allclose(gains[partners >= 0], similarities[taken], rtol=1e-6)


@forms
@pytest.mark.parametrize(("similarity", "offset"), [(-1, 0), (np.nan, 0), (1, 1e30), (1, np.nan)])
def test_only_the_root_is_matched_where_no_part_gains(compare, form, similarity, offset):
    parents, roots = parents_of(form, MAX_PARTS), np.arange(MAX_PARTS)
    comparison = compare(parents, np.full(MAX_PARTS, similarity), parents, offset)
    gains, partners = comparison.match(0 * roots, roots)
    assert_array_equal(partners[:, 0], roots)
    assert_array_equal(partners[:, 1:], -1)
    assert_array_equal(gains[:, 1:], 0)


@forms
@pytest.mark.parametrize("n_parts", [1, MAX_PARTS])
@pytest.mark.parametrize("n_others", [0, 2])
def test_a_pattern_resembles_itself_in_every_part(compare, form, n_parts, n_others):
    patterns = compare([-1], np.ones(1), parents_of(form, n_parts)).patterns
    assert_array_equal(patterns.resemblances(0, np.zeros(n_others, np.intp)), [n_parts] * n_others)


# The last is wide enough to be cut into blocks of four rows.
sizes = pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (1, 6, 9), (4, 1, 1), (5, 3, 33), (9, 2, 20000)], ids=str
)
scales = pytest.mark.parametrize("scale", [1e-30, 1, 1e30])


@sizes
@scales
def test_relief_distances_are_weighted_city_blocks(pattern, layouts, sizes, scale):
    n_first, n_second, width = sizes
    first, second = (np.float32(scale * pattern(n, width)) for n in (n_first, n_second))
    weights = np.float32(pattern(width))
    weights[-1] = 1
    expected = cdist(first * weights, second * weights, "cityblock")
    for laid_out in zip(layouts(first), layouts(second), strict=True):
        assert_allclose(distances(*laid_out, weights), expected, rtol=1e-3)


@sizes
@scales
def test_under_a_flat_kernel_margins_are_mean_gaps(pattern, rng, frozen, sizes, scale):
    n_own, n_others, width = sizes
    # The others differ, so that the spread of the distances, which scales the kernel, is not 0.
    values = pattern(n_own, width), rng.random((n_others + 1, width))
    own, others = (Points(frozen(scale * each, "f"), np.ones(len(each))) for each in values)
    to_hits, to_misses = (np.abs(values[0][:, None] - each).sum(axis=1) for each in values)
    expected = (to_misses / (n_others + 1) - to_hits / max(n_own - 1, 1)).mean(axis=0)
    margins = expected_margins(own, others, np.ones(width, np.float32), 1e12)
    assert_allclose(margins / scale, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 1), (9, 1), (2, 9), (11, 5)], ids=str)
def test_relevances_do_not_depend_on_memory_layout(pattern, layouts, shape):
    X, y = np.float32(pattern(*shape)), np.arange(shape[0]) % 2
    model = RelevanceClassifier(kernel_width=4).fit(X, y)
    assert_allclose(np.linalg.norm(model.relevances_, axis=1), 1, rtol=1e-5)
    for laid_out in layouts(X)[1:]:
        other = RelevanceClassifier(kernel_width=4).fit(laid_out, y)
        assert_allclose(other.relevances_, model.relevances_, atol=1e-5)
        assert_allclose(other.predict_proba(laid_out), model.predict_proba(X), atol=1e-4)
