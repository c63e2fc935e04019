import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sksubrec import Sample, make_recognizer
from sksubrec.datasets import load_caltech101, make_scenes
from sksubrec.metrics import best_overlap, mask_iou_scorer
from sksubrec.segmentation import load_proposal_model, propose_segments

CLASSES = ["butterfly", "chair", "cup", "elephant", "flamingo", "ketch", "laptop", "starfish"]


@pytest.fixture(scope="module")
def photos(data_dir):
    caltech = load_caltech101(data_dir / "caltech-101")
    rows = np.array([np.flatnonzero(caltech.target == name)[:20] for name in CLASSES])
    return [
        ([caltech.data[i] for i in half.ravel()], caltech.target[half.ravel()])
        for half in np.hsplit(rows, 2)
    ]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize(("every", "least_iou"), [(1, 0.72), (5, 0.68), (None, 0.62)])
def test_objects_are_named_and_cut_out_with_all_few_or_no_masks(photos, cache, every, least_iou):
    (train, train_labels), (test, test_labels) = photos
    X = [s if every and i % every == 0 else Sample(s.image) for i, s in enumerate(train)]
    model = make_recognizer(memory=cache, n_jobs=2).fit(X, train_labels)
    assert model.score(test, test_labels) >= 0.85
    assert mask_iou_scorer(model, test) >= least_iou


def test_the_proposer_can_be_trained_again(data_dir, tmp_path):
    tool, output = Path(__file__).parents[1] / "tools/train_proposer.py", tmp_path / "model.npz"
    voc = data_dir / "voc2007-sample/VOCdevkit/VOC2007"
    subprocess.run(
        [sys.executable, tool, voc, "-o", output, "--rounds=1", "--hold-out=14"], check=True
    )
    with np.load(output) as file:
        model = dict(file)
    shapes = [{k: v.shape for k, v in each.items()} for each in (model, load_proposal_model())]
    assert shapes[0] == shapes[1]
    (scene,) = make_scenes(1, random_state=0).data
    assert best_overlap(scene.mask, propose_segments(scene.image, model=model)) > 0.8
