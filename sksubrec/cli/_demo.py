"""``sksubrec demo``: train and test on generated scenes."""

import argparse

import numpy as np

from sksubrec import workflow
from sksubrec._core.files import atomic_bytes, check_target
from sksubrec._inference import recognize
from sksubrec.cli._sheet import draw_sheet
from sksubrec.datasets import make_scenes
from sksubrec.metrics import mask_iou

_N_CLASSES = 10
_TRAINING_A_CLASS = 4
_TEST_A_CLASS = 8
_N_SHOWN = 12


def demo(options: argparse.Namespace) -> None:
    check_target(options.output)
    rng = np.random.RandomState(options.seed)
    train = make_scenes(_N_CLASSES * _TRAINING_A_CLASS, n_classes=_N_CLASSES, random_state=rng)
    test = make_scenes(_N_CLASSES * _TEST_A_CLASS, n_classes=_N_CLASSES, random_state=rng)

    print(f"Training on {len(train.data)} generated scenes of {_N_CLASSES} classes.", flush=True)
    model = workflow.train(train, workflow.make_model(n_jobs=options.jobs))

    print(f"Testing on {len(test.data)} fresh ones.", flush=True)
    results = list(recognize(model, test.data))
    # An unknown image counts as an error, with an empty mask.
    correct = [found.label == label for found, label in zip(results, test.target, strict=True)]
    masks = [
        np.zeros_like(sample.mask) if found.mask is None else found.mask
        for sample, found in zip(test.data, results, strict=True)
    ]
    overlaps = [mask_iou(s.mask, mask) for s, mask in zip(test.data, masks, strict=True)]
    baseline = model.baseline_.score(test.data, test.target)
    print(f"Accuracy:              {np.mean(correct):.1%}")
    print(f"Mean mask IoU:         {np.mean(overlaps):.3f}")
    print(f"Whole-image accuracy:  {baseline:.1%} (no segmentation)")

    titles = [
        f"{found.label} {found.score:.0%}" + " (wrong)" * (not is_correct)
        if found.objects
        else "unknown"
        for found, is_correct in zip(results, correct, strict=True)
    ]
    images = [sample.image for sample in test.data]
    sheet = draw_sheet(images[:_N_SHOWN], masks[:_N_SHOWN], titles[:_N_SHOWN], n_columns=6)
    with atomic_bytes(options.output) as file:
        sheet.save(file, "PNG")
    print(f"Saved the first {_N_SHOWN} results to {options.output}")
