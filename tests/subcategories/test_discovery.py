import numpy as np
import pytest
from numpy.testing import assert_allclose

from sksubrec.subcategories._discovery import Clusters, cluster_subtrees, join_clusters
from sksubrec.subcategories._likelihood import learn_likelihood, posteriors
from sksubrec.subcategories._matching import Comparison

KINDS = np.eye(40)[:5]


@pytest.fixture(scope="module")
def by_class(make_tree):
    """Two classes, each with a root and a part of its own, and one part in common."""
    rng, found = np.random.default_rng(0), []
    for kinds in ([0, 1, 4], [2, 3, 4]):
        trees = [make_tree([-1, 0, 0], rng.normal(KINDS[kinds], 0.05)) for _ in range(8)]
        found.append(cluster_subtrees(trees, 3, 3, seed=0))
    return found


def test_planted_parts_are_found_and_the_common_one_is_joined(by_class):
    clusters = join_clusters(by_class, 0.5)
    patterns = clusters.patterns()
    kinds = patterns.descriptors.argmax(axis=2)
    order = kinds[:, 0].argsort()
    assert kinds[order, 0].tolist() == [0, 1, 2, 3, 4]
    # An average is nearer the truth than any of its members.
    assert patterns.descriptors[:, 0].max(axis=1).min() > 0.98
    assert sorted(kinds[order[0]]) == [0, 1, 4]
    sharing = clusters.presence().reshape(2, 8, 5).mean(axis=1)[:, order]
    assert sharing.tolist() == [[1, 1, 0, 0, 1], [0, 0, 1, 1, 1]]
    assert len(join_clusters(by_class, 1.0).patterns()) == 6


def test_held_out_gains_are_those_of_patterns_averaged_without_the_photo(by_class):
    clusters = join_clusters(by_class, 0.5)
    tree, patterns = clusters.members[0].tree, clusters.patterns()
    others = Clusters.align(clusters.guides, clusters.members[1:]).patterns()
    held_out = clusters.held_out_gains(0, patterns)
    assert_allclose(held_out, Comparison(tree, others).search()[0], atol=1e-5)
    assert held_out.sum() < Comparison(tree, patterns).search()[0].sum() - 0.01


def planted_scores(swing):
    """Ten classes own two subcategories each. All photos hold the last."""
    rng, classes = np.random.default_rng(0), np.arange(600) % 10
    present = classes[:, None] == np.arange(21) // 2
    present[:, 1] &= np.arange(600) < 300
    present[:, -1] = True
    scores = 3.0 * present + rng.normal(size=present.shape) + swing * rng.normal(size=(600, 1))
    model, priors = learn_likelihood(scores, present, classes)
    return present, priors, scores, np.array([posteriors(s, model, priors, 1) for s in scores])


def test_posteriors_find_planted_subcategories_and_one_that_every_photo_holds():
    present, priors, _, found = planted_scores(swing=0)
    assert_allclose(priors[[0, 1, -1]], [0.5, 0.25, 1], atol=0.02)
    assert min(found[:, 0][present[:, 0]].mean(), found[:, -1].mean()) > 0.8
    assert found[~present].mean() < 0.2


def test_what_all_scores_of_a_photo_share_is_discounted():
    present, _, scores, found = planted_scores(swing=3)

    def ranked_first(values):
        return present[np.argsort(-values[:, 0])[:60], 0].mean()

    assert ranked_first(found) > ranked_first(scores) + 0.2
