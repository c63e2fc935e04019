"""Groups and near-duplicates in folds, tuning, saved models and confidence intervals."""

import copy
import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sksubrec import Sample, workflow
from sksubrec.datasets._classes import labelled_bunch
from sksubrec.workflow import _train
from sksubrec.workflow._folds import assign_folds
from sksubrec.workflow._group_names import resolve_group_names
from sksubrec.workflow._statistics import mean_estimate, share_estimate

PATHS = ["cat/p1_a.jpg", "cat/p2_é.jpg", "dog/p1_a.jpg", "dog/p3_c.jpg"]
GROUPS = ["p1", "p2", "p1", "p3"]


@pytest.fixture
def samples(tmp_path):
    return [Sample(str(tmp_path / "p9_data" / path)) for path in PATHS]


@pytest.mark.parametrize("pattern", [r"p\d", r"(p\d)_", r"/(p\d)_.\.jpg$", r"data/\w+/(p\d)"])
def test_pattern_ignores_the_directories_above_the_dataset(samples, pattern):
    assert resolve_group_names(samples, pattern) == GROUPS


@pytest.mark.parametrize("seed", range(40))
def test_table_variants_give_the_same_groups(samples, tmp_path, seed):
    rng = np.random.default_rng(seed)
    prefix = rng.choice(["", "./", "p9_data/", f"{tmp_path}/p9_data/", "C:/moved/"])
    separator = rng.choice(["/", "\\"])
    rows = [
        [(prefix + path).replace("/", separator), rng.choice([group, f" {group.upper()} "])]
        for path, group in zip(PATHS, GROUPS, strict=True)
    ]
    rows = rng.permutation([*rows, ["", ""], ["cat/deleted.jpg", "p7"]]).tolist()
    if rng.random() < 0.5:
        rows = [["Image", "Group", "Remark"], *([*row, "a, b; c"] for row in rows)]
    if rng.random() < 0.5:
        rows = [["Groups of the study"], [], *(row[::-1] for row in rows)]
    path = tmp_path / "groups.csv"
    with path.open("w", encoding=str(rng.choice(["utf-8", "utf-8-sig"])), newline="") as file:
        csv.writer(file, delimiter=str(rng.choice(list(",;\t")))).writerows(rows)
    assert resolve_group_names(samples, path) == GROUPS


def test_spacing_does_not_split_a_group(samples, tmp_path):
    names = ["tile 1", "tile\N{NO-BREAK SPACE}1", "tile  1", "tile 2"]
    lines = map(",".join, zip(PATHS, names, strict=True))
    (path := tmp_path / "groups.csv").write_text("\n".join(lines), encoding="utf-8")
    assert resolve_group_names(samples, path) == ["tile 1"] * 3 + ["tile 2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"cat/p1_a.jpg,1\ndog/p1_a.jpg,\ndog/p3_c.jpg,2", r"2 images: .*p2_é.jpg, .*dog.p1_a"),
        (b"p1_a.jpg,1", "Row 1 .* Add its directory"),
        (b"p3_c.jpg,1\ndog/p3_c.jpg,2", "groups '1' and, in row 2, '2'"),
        (b"p3_c.jpg,dog,1", "header 'group'"),
        (b"other.jpg,1", "no column of image paths"),
        (b"", "no column of image paths"),
        ("p2_é.jpg,1".encode("cp1252"), "Save it as CSV UTF-8"),
    ],
)
def test_invalid_table_raises(samples, tmp_path, content, message):
    (path := tmp_path / "groups.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        resolve_group_names(samples, str(path))


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "2 items; expected 4"), ([0, 1, 2, None], "p3_c"), ([0, 1, 2, np.nan], "p3_c")],
)
def test_invalid_sequence_raises(samples, groups, message):
    with pytest.raises(ValueError, match=message):
        resolve_group_names(samples, groups)


@pytest.mark.parametrize("seed", range(5))
def test_single_images_are_stratified_exactly(seed):
    rng = np.random.default_rng(seed)
    class_ids, lacks_mask = rng.choice(3, 40, p=[0.6, 0.3, 0.1]), rng.random(40) < 0.7
    folds = assign_folds(class_ids, np.arange(40), lacks_mask, 4, seed)
    assert np.ptp(np.bincount(folds)) == 0
    for class_id in range(3):
        for selected in (class_ids == class_id, (class_ids == class_id) & ~lacks_mask):
            assert np.ptp(np.bincount(folds[selected], minlength=4)) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_unequal_groups_of_mixed_classes_give_balanced_folds(seed):
    rng = np.random.default_rng(seed)
    group_ids = np.repeat(np.arange(50), rng.geometric(0.15, 50))
    class_ids = rng.choice(3, len(group_ids), p=[0.6, 0.3, 0.1])
    folds = assign_folds(class_ids, group_ids, np.zeros(len(group_ids), bool), 4, seed)
    assert len(set(zip(group_ids, folds, strict=True))) == 50
    for class_id in range(3):
        counts = np.bincount(folds[class_ids == class_id], minlength=4)
        assert counts / counts.sum() == pytest.approx(0.25, abs=0.06)


def test_near_duplicates_do_not_inflate_cross_validation(scenes, make_model):
    # Each motif occurs once under each label, so the labels can only be memorized.
    indices = np.concatenate([np.flatnonzero(scenes.y == name)[:2] for name in np.unique(scenes.y)])
    X = [Sample(scenes.X[index].image // 2 + offset) for index in indices for offset in range(4)]
    dataset, model = labelled_bunch(X, np.repeat(list("ababab"), 4)), make_model("whole image")
    result = workflow.cross_evaluate(dataset, model, n_folds=3)
    leaky = workflow.cross_evaluate(dataset, model, n_folds=3, near_duplicates=False)
    assert result.accuracy.value < 0.7 < 0.9 < leaky.accuracy.value
    assert "24 images are duplicates or near-duplicates, in 6 clusters" in str(result)
    assert result.accuracy == share_estimate(result.answers.right, np.arange(24) // 4)


def test_tuning_unites_groups_and_near_duplicates(scenes, make_model, shrink_image, monkeypatch):
    def capture_folds(*_, cv, **__):
        raise StopIteration(cv)

    monkeypatch.setattr(_train, "GridSearchCV", capture_folds)
    X = [*scenes.X[:7], Sample(shrink_image(scenes.X[1].image))]
    dataset = labelled_bunch(X, list("aaabbbab"))
    with (
        pytest.warns(UserWarning, match="duplicates") as warned,
        pytest.raises(StopIteration) as captured,
    ):
        workflow.train(dataset, make_model(), tune=True, groups=[0, 0, 1, 2, 3, 4, 5, 5])
    assert "with different labels" in str(warned[-1].message)
    assert [0, 1, 6, 7] in [test.tolist() for _, test in captured.value.value]


def test_saved_model_excludes_near_duplicates_and_groups(
    scenes, make_model, shrink_image, tmp_path
):
    training = labelled_bunch(scenes.X[:4], list("aabb"))
    model = workflow.train(training, make_model("whole image"), groups=[1, 2, 3, 4])
    workflow.save_model(model, tmp_path / "model.joblib")
    model = workflow.load_model(tmp_path / "model.joblib")
    X = [Sample(shrink_image(scenes.X[0].image)), *scenes.X[4:7]]
    dataset = labelled_bunch(X, list("aabb"))

    def get_tested_names(**options):
        return [case.name for case in workflow.evaluate(model, dataset, **options).cases]

    assert get_tested_names() == ["X[1]", "X[2]", "X[3]"]
    assert get_tested_names(groups=[5, 5, 4, 6]) == ["X[3]"]
    assert len(get_tested_names(near_duplicates=False)) == 4


def test_model_without_hashes_excludes_exact_copies_and_says_so(model, scenes, shrink_image):
    model = copy.copy(model)
    del model.training_hashes_, model.training_hash_thresholds_, model.training_groups_
    X = [scenes.X[0], Sample(shrink_image(scenes.X[1].image))]
    result = workflow.evaluate(model, labelled_bunch(X, scenes.y[:2]))
    assert [case.name for case in result.cases] == ["X[1]"]
    assert "only their exact copies" in str(result)


@pytest.mark.parametrize("hit_count", [0, 7, 10])
def test_repeated_samples_do_not_narrow_intervals(hit_count):
    hits, groups = np.arange(10) < hit_count, np.repeat(np.arange(10), 5)
    assert share_estimate(np.repeat(hits, 5), groups) == pytest.approx(share_estimate(hits))
    assert mean_estimate(np.repeat(hits, 5), groups) == pytest.approx(mean_estimate(hits))


def test_interval_covers_the_accuracy_of_correlated_groups():
    rng = np.random.default_rng(0)
    groups, is_covered = np.repeat(np.arange(12), rng.integers(2, 20, 12)), []
    for _ in range(200):
        estimate = share_estimate(rng.random(len(groups)) < rng.beta(1.4, 0.6, 12)[groups], groups)
        is_covered.append(estimate.low <= 0.7 <= estimate.high)
    assert np.mean(is_covered) > 0.9


def test_one_group_gives_no_confidence():
    assert_array_equal(mean_estimate([0.25, 0.75], [0, 0]), (0.5, 0, 1))
    assert share_estimate(np.ones(50, bool), np.zeros(50)) == share_estimate(np.ones(1, bool))
