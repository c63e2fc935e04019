from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksubrec.subcategories._discovery import cut_pattern
from sksubrec.subcategories._matching import Comparison, Patterns


def random_parents(rng, n):
    """A tree in preorder: each node hangs somewhere on the path to the one before it."""
    parents, path = [-1], [0]
    for node in range(1, n):
        path = path[: rng.integers(1, len(path) + 1)]
        parents.append(path[-1])
        path.append(node)
    return parents


def is_above(parents, upper, lower):
    return lower > 0 and (parents[lower] == upper or is_above(parents, upper, parents[lower]))


def preserves_ancestry(pairs, part_parents, parents):
    return all(
        v != w
        and is_above(part_parents, a, b) == is_above(parents, v, w)
        and is_above(part_parents, b, a) == is_above(parents, w, v)
        for (a, v), (b, w) in combinations(pairs, 2)
    )


def gain(tree, patterns, row, root, part, region):
    change = tree.placements[root, region] - patterns.placements[row, part]
    similarity = tree.descriptors[region] @ patterns.descriptors[row, part]
    return patterns.weights[row, part] * (similarity - (change @ change if part else 0))


def brute_force(tree, patterns, row, root):
    part_parents, totals = patterns.parents[row], []
    for choice in product([-1, *tree.descendants(root)], repeat=np.sum(part_parents >= 0)):
        pairs = [(part, region) for part, region in enumerate([root, *choice]) if region >= 0]
        if preserves_ancestry(pairs, part_parents, tree.parents):
            totals.append(sum(gain(tree, patterns, row, root, *pair) for pair in pairs))
    return max(totals)


def random_case(rng, make_tree, n_regions, sizes):
    def vectors(*shape):
        return rng.normal(0.5, 1, (*shape, 3)).astype(np.float32)

    frames = rng.uniform(1, 2, (n_regions, 3))
    tree = make_tree(random_parents(rng, n_regions), vectors(n_regions), frames)
    shape = (len(sizes), max(sizes))
    parents = [random_parents(rng, size) + [-1] * (shape[1] - size) for size in sizes]
    weights = rng.uniform(0.1, 1, shape).astype(np.float32)
    return tree, Patterns(
        np.array(parents, np.int32), weights, vectors(*shape) / 5, vectors(*shape)
    )


@pytest.mark.parametrize(
    ("seed", "n_regions", "sizes"),
    [(seed, 1 + seed % 8, (1, 3, 5, 4)) for seed in range(40)]
    + [(seed, 4, (8, 6)) for seed in range(4)]
    + [(seed, 14, (4, 3)) for seed in range(4)],
)
def test_match_is_valid_and_as_good_as_brute_force(make_tree, seed, n_regions, sizes):
    tree, patterns = random_case(np.random.default_rng(seed), make_tree, n_regions, sizes)
    rows, roots = np.indices((len(sizes), n_regions)).reshape(2, -1)
    gains, partners = Comparison(tree, patterns).match(rows, roots)
    for row, root, gained, regions in zip(rows, roots, gains, partners, strict=True):
        pairs = [(part, region) for part, region in enumerate(regions) if region >= 0]
        assert pairs[0] == (0, root)
        assert preserves_ancestry(pairs, patterns.parents[row], tree.parents)
        expected = [gain(tree, patterns, row, root, *pair) for pair in pairs]
        assert_allclose(gained[regions >= 0], expected, atol=1e-5)
        assert_allclose(gained.sum(), brute_force(tree, patterns, row, root), atol=1e-5)


def test_the_same_regions_match_less_when_they_nest_otherwise(make_tree):
    root, a, b, other = np.eye(4)
    pattern = cut_pattern(make_tree([-1, 0, 1], [root, a, b]), 0, 3)

    def score(parents, descriptors):
        return Comparison(make_tree(parents, descriptors), pattern).search()[0].sum()

    assert score([-1, 0, 1], [root, a, b]) == pytest.approx(1)
    assert score([-1, 0, 1, 2, 0], [root, a, other, b, other]) == pytest.approx(1)
    assert score([-1, 0, 1, 2], [other, root, a, b]) == pytest.approx(1)
    assert score([-1, 0, 1], [root, b, a]) < 0.9
    assert score([-1, 0, 0], [root, a, b]) < 0.9


def test_match_ignores_position_and_scale_but_not_arrangement(make_tree):
    frames = np.array([[50.0, 50, 20], [40, 50, 10], [60, 50, 10]])
    pattern = cut_pattern(make_tree([-1, 0, 0], np.eye(3), frames), 0, 3)

    def score(frames):
        return Comparison(make_tree([-1, 0, 0], np.eye(3), frames), pattern).search()[0].sum()

    assert score(3 * frames + [70, -20, 0]) == pytest.approx(1)
    assert score(frames[[0, 2, 1]]) < 0.99


def test_parts_decide_between_patterns_with_one_root(make_tree):
    root, a, b = np.eye(3)
    trees = [make_tree([-1, 0], [root, part]) for part in (a, b)]
    patterns = Patterns.join([cut_pattern(tree, 0, 2) for tree in trees])
    assert [Comparison(tree, patterns).assign()[0] for tree in trees] == [0, 1]
    assert_allclose(patterns.resemblances(1, np.arange(2)), [patterns.weights[0, 0], 1])


def test_the_last_region_of_the_largest_tree_is_matched_and_a_larger_is_refused(make_tree):
    root, a, other = np.eye(3)
    pattern = cut_pattern(make_tree([-1, 0], [root, a]), 0, 2)
    tree = make_tree([-1] + [0] * 255, [root, *[other] * 254, a])
    assert Comparison(tree, pattern).search()[1].tolist() == [[0, 255]]
    with pytest.raises(ValueError, match="at most 256 regions"):
        Comparison(make_tree([-1] + [0] * 256, [root] * 257), pattern).search()
    with pytest.raises(ValueError, match="8 parts"):
        Comparison(tree, replace(pattern, parents=np.zeros((1, 9), np.int32))).search()
