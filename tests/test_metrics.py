import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

from sksubrec import Sample, recognize
from sksubrec.metrics import best_overlap, mask_iou, mask_iou_scorer, voc_average_precision


@pytest.fixture
def masks():
    return np.random.default_rng(0).random((3, 9, 12)) < 0.4


def test_iou_is_the_jaccard_index_of_the_pixels(masks):
    a, b, _ = masks
    assert mask_iou(a, b) == mask_iou(b, a) == pytest.approx(jaccard_score(a.ravel(), b.ravel()))
    assert (mask_iou(a, a), mask_iou(a, ~a)) == (1, 0)


def test_empty_mask_agrees_only_with_an_empty_one(masks):
    empty = np.zeros_like(masks[0])
    assert (mask_iou(empty, empty), mask_iou(empty, masks[0])) == (1, 0)


def test_void_pixels_of_either_mask_do_not_count(masks):
    a, b, void = masks
    expected = pytest.approx(jaccard_score(a[~void], b[~void]))
    assert mask_iou(np.ma.array(a, mask=void), b) == expected
    assert mask_iou(a, np.ma.array(b, mask=void)) == expected


def test_any_form_of_a_mask_gives_the_same_iou(masks, tmp_path):
    a, b, _ = masks
    Image.fromarray(a).save(tmp_path / "a.png")
    for form in (a.astype(int), a * np.uint8(255), a.tolist(), tmp_path / "a.png"):
        assert mask_iou(form, b) == mask_iou(a, b)


def test_masks_of_different_shapes_are_refused(masks, random_segments):
    with pytest.raises(ValueError, match=r"\(9, 12\).*\(1, 12\)"):
        mask_iou(masks[0], masks[1][:1])
    with pytest.raises(ValueError, match=r"\(9, 12\).*\(12, 9\)"):
        best_overlap(masks[0], random_segments(np.random.default_rng(0), (12, 9)))


@pytest.mark.parametrize("truth", ["plain", "void", "empty"])
def test_best_overlap_is_the_largest_iou_of_segments_or_masks(masks, random_segments, truth):
    truth = {
        "plain": masks[0],
        "void": np.ma.array(masks[0], mask=masks[1]),
        "empty": np.zeros_like(masks[0]),
    }[truth]
    segments = random_segments(np.random.default_rng(1), truth.shape)
    segments = segments.with_members(segments.members[1:3])
    expected = pytest.approx(max(mask_iou(truth, mask) for mask in segments.to_masks()))
    assert best_overlap(truth, segments) == expected
    assert best_overlap(truth, segments.to_masks()) == expected
    assert best_overlap(truth, segments.with_members(segments.members[:0])) == 0
    assert best_overlap(truth, []) == 0


def test_scorer_averages_the_masks_of_recognize_over_photos_that_have_one(fitted, scenes):
    X = scenes.X_test[:2]
    overlaps = [mask_iou(s.mask, f.mask) for s, f in zip(X, recognize(fitted, X), strict=True)]
    score = mask_iou_scorer(fitted, [X[0], scenes.X_test[2].image, X[1]], ["wrong"] * 3)
    assert score == pytest.approx(np.mean(overlaps))


def test_scorer_is_not_led_by_the_true_masks(fitted, scenes):
    assert mask_iou_scorer(fitted, [Sample(s.image, ~s.mask) for s in scenes.X_test]) < 0.2


def test_scorer_scores_a_pipeline_that_ends_in_its_selector(fitted, scenes):
    X = scenes.X_test[:2]
    assert mask_iou_scorer(fitted[:-1], X) == mask_iou_scorer(fitted, X)


def test_scorer_needs_a_mask(fitted, scenes):
    with pytest.raises(ValueError, match="No photo in X has a mask"):
        mask_iou_scorer(fitted, [scenes.X_test[0].image])


def test_scorer_names_the_photo_whose_mask_does_not_fit(fitted, scenes):
    image, mask = scenes.X_test[0].image, scenes.X_test[0].mask
    with pytest.raises(ValueError, match=r"X\[1\]"):
        mask_iou_scorer(fitted, [image, Sample(image, mask.T)])


def plain_voc_precision(present, scores):
    hits = np.cumsum(present[np.argsort(-scores)])
    precision = hits / np.arange(1, len(hits) + 1)
    return np.mean([precision[10 * hits >= level * hits[-1]].max() for level in range(11)])


@pytest.mark.parametrize("seed", range(20))
def test_voc_precision_follows_its_definition_without_the_difficult(seed):
    rng = np.random.default_rng(seed)
    present, difficult = rng.random((2, 40, 3)) < [[[0.3]], [[0.2]]]
    present[0], difficult[0] = True, False
    scores = rng.normal(present)
    expected = [
        plain_voc_precision(present[rows, column], scores[rows, column])
        for column, rows in enumerate(~difficult.T)
    ]
    each = voc_average_precision(present, scores, difficult=difficult, average=None)
    assert each == pytest.approx(expected)
    assert voc_average_precision(present, scores, difficult=difficult) == pytest.approx(each.mean())


def test_equal_scores_are_worth_the_frequency_of_the_class():
    assert voc_average_precision([1, 0, 0, 0], [2, 2, 2, 2]) == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("present", "scores", "message"),
    [
        ([0, 0], [1, 2], "No photo holds class 0"),
        ([1, -1], [1, 2], "only 1 for present"),
        ([1, 0], [[1], [2]], "one shape"),
        ([1, 0], [1, np.nan], "NaN"),
    ],
)
def test_voc_precision_refuses_what_it_cannot_score(present, scores, message):
    with pytest.raises(ValueError, match=message):
        voc_average_precision(present, scores)
