from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sksubrec.submodular import select_facilities


@dataclass
class Problem:
    """The arguments of `select_facilities`, with the objective written out from its definition."""

    similarity: np.ndarray
    max_selected: int
    facility_cost: np.ndarray
    client_weights: np.ndarray
    entropy_weight: float = 0.0
    agrees: np.ndarray | None = None
    class_numbers: np.ndarray | None = None

    def solve(self, lazy):
        return select_facilities(**vars(self), lazy=lazy)

    def value(self, chosen):
        chosen = list(chosen)
        entropy = 0.0
        if self.agrees is not None:
            entropy = np.log1p(self.agrees[chosen].sum())
        if self.class_numbers is not None:
            shares = self.class_numbers[chosen] / self.class_numbers[chosen].sum()
            entropy = -np.sum(shares * np.log(shares))
        coverage = self.client_weights @ self.similarity[:, chosen].max(axis=1, initial=0)
        return coverage - self.facility_cost[chosen].sum() + self.entropy_weight * entropy

    def greedy(self):
        chosen, gains, left = [], [], list(range(self.similarity.shape[1]))
        while left and len(chosen) < self.max_selected:
            rises = np.array([self.value([*chosen, j]) for j in left]) - self.value(chosen)
            if chosen and rises.max() <= 1e-12:
                break
            gains.append(rises.max())
            chosen.append(left.pop(np.argmax(rises > rises.max() - 1e-12)))
        return chosen, gains

    def optimum(self):
        facilities, sizes = range(self.similarity.shape[1]), range(1, self.max_selected + 1)
        return max(self.value(subset) for k in sizes for subset in combinations(facilities, k))


def random_problem(rng, term, max_side=20, costs=True):
    n_clients, n_facilities = rng.integers(1, max_side + 1, size=2)
    problem = Problem(
        similarity=(rng.random((n_clients, n_facilities)) ** 4).astype(rng.choice(["f4", "f8"])),
        max_selected=rng.integers(1, n_facilities + 2),
        facility_cost=rng.uniform(-0.1, 1, n_facilities) * rng.choice([0, 0.3, 9]) * costs,
        client_weights=rng.random(n_clients) * (rng.random(n_clients) < 0.8),
        entropy_weight=0.0 if term is None else rng.uniform(0, 3),
    )
    if term == "agrees":
        problem.agrees = rng.random(n_facilities) < 0.5
    if term == "class_numbers":
        problem.class_numbers = rng.integers(1, 6, n_facilities)
    return problem


@pytest.mark.parametrize("term", [None, "agrees", "class_numbers"])
@pytest.mark.parametrize("lazy", [False, True])
def test_greedy_matches_the_definition(term, lazy):
    rng = np.random.default_rng(0)
    for _ in range(100):
        problem = random_problem(rng, term)
        indices, gains = problem.solve(lazy)
        expected_indices, expected_gains = problem.greedy()
        assert_array_equal(indices, expected_indices)
        assert_allclose(gains, expected_gains, atol=1e-11)


@pytest.mark.parametrize("term", [None, "agrees"])
@pytest.mark.parametrize(
    "levels",
    [[0], [0, 1], [0.1, 0.2, 0.3, 0.7], [1, 1 + 2e-16, 1 + 4e-16], [1e-9, 1, 1e17], [0, 3e-323]],
)
def test_lazy_greedy_picks_what_plain_greedy_picks_among_ties(term, levels):
    rng = np.random.default_rng(1)
    for _ in range(150):
        problem = random_problem(rng, term, max_side=40)
        problem.similarity = rng.choice(levels, problem.similarity.shape)
        problem.facility_cost[:] = rng.choice([0, 0.1, -0.1])
        problem.client_weights[:] = rng.choice([1, 0.3])
        for lazy, plain in zip(problem.solve(True), problem.solve(False), strict=True):
            assert_array_equal(lazy, plain)


@pytest.mark.parametrize("term", [None, "agrees"])
def test_greedy_is_near_the_brute_force_optimum_when_opening_is_free(term):
    rng = np.random.default_rng(2)
    for _ in range(40):
        problem = random_problem(rng, term, max_side=12, costs=False)
        optimum = problem.optimum()
        for lazy in (False, True):
            assert (1 - 1 / np.e) * optimum <= problem.solve(lazy)[1].sum() <= optimum + 1e-9


@pytest.mark.parametrize("term", [None, "agrees", "class_numbers"])
def test_greedy_with_costs_lies_between_the_best_single_pick_and_the_optimum(term):
    rng = np.random.default_rng(3)
    for _ in range(20):
        problem = random_problem(rng, term, max_side=12)
        single = max(problem.value([j]) for j in range(problem.similarity.shape[1]))
        optimum = problem.optimum()
        for lazy in (False, True):
            assert single - 1e-9 <= problem.solve(lazy)[1].sum() <= optimum + 1e-9


def test_costs_void_the_guarantee():
    # One facility serves all five clients and nets 1; five specialists would net 0.75 each.
    problem = Problem(np.c_[np.ones(5), np.eye(5)], 5, np.r_[4, [0.25] * 5], np.ones(5))
    assert problem.solve(True)[1].sum() == 1
    assert problem.optimum() == 3.75


def test_ties_go_to_the_lowest_index_and_no_facility_opens_twice():
    indices, gains = select_facilities(np.ones((3, 4)), 10**30, facility_cost=-1)
    assert_array_equal(indices, [0, 1, 2, 3])
    assert_array_equal(gains, [4, 1, 1, 1])


def test_one_facility_opens_even_at_a_loss():
    indices, gains = select_facilities([[1, 1.5]], 2, facility_cost=2)
    assert (indices.tolist(), gains.tolist()) == ([1], [-0.5])


def test_agreement_has_diminishing_returns():
    agrees = [False, True, True, False, True]
    indices, gains = select_facilities(np.zeros((1, 5)), 5, entropy_weight=2, agrees=agrees)
    assert_array_equal(indices, [1, 2, 4])
    assert_allclose(gains, 2 * np.log([2 / 1, 3 / 2, 4 / 3]))


@pytest.mark.parametrize(
    ("numbers", "entropy"), [([1, 2], 0.6365), ([100, 101], 0.6931), ([7, 7], 0.6931)]
)
def test_literal_entropy_depends_on_numbering_and_has_growing_returns(numbers, entropy):
    _, gains = select_facilities(np.zeros((1, 2)), 2, entropy_weight=1, class_numbers=numbers)
    assert_allclose(gains, [0, entropy], atol=1e-4)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", "i8", "u1"])
def test_layout_and_dtype_change_nothing(dtype):
    counts = np.random.default_rng(4).integers(0, 50, (13, 9))
    expected = select_facilities(counts.tolist(), 5)
    typed = counts.astype(dtype)
    for similarity in (typed, np.asfortranarray(typed), typed.repeat(2, axis=1)[::-1, ::2]):
        similarity.flags.writeable = False
        assert_array_equal(select_facilities(similarity, 5), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "finite"), (np.inf, "finite"), (-np.inf, "finite"), (-1e-30, "negative")],
)
def test_a_bad_similarity_is_found_wherever_it_is(dtype, value, message):
    for position in np.ndindex(5, 19):
        similarity = np.ones((5, 19), dtype)
        similarity[position] = value
        with pytest.raises(ValueError, match=message):
            select_facilities(similarity, 1, client_weights=[1, 0, 1, 1, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"similarity": np.ones(3)}, "matrix"),
        ({"similarity": np.ones((0, 3))}, "at least one client"),
        ({"similarity": np.ones((2, 3), complex)}, "real"),
        ({"similarity": np.full((2, 3), 1e308)}, "too large"),
        ({"max_selected": 0}, "max_selected"),
        ({"max_selected": 1.5}, "max_selected"),
        ({"facility_cost": np.nan}, "facility_cost must be finite"),
        ({"facility_cost": [1, 2]}, "each facility, 3 in all"),
        ({"client_weights": [1, 2, 3]}, "each client, 2 in all"),
        ({"client_weights": [1, -1]}, "negative"),
        ({"entropy_weight": 1}, "no effect"),
        ({"entropy_weight": -1, "agrees": [True] * 3}, "negative"),
        ({"agrees": [0, 1, 2]}, "True and False"),
        ({"class_numbers": [0, 1, 2]}, "positive"),
        ({"agrees": [True] * 3, "class_numbers": [1, 2, 3]}, "only one"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        select_facilities(**{"similarity": np.ones((2, 3)), "max_selected": 2, **arguments})
