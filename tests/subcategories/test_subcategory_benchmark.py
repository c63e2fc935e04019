import importlib
import sys
from pathlib import Path

import numpy as np
import pytest

from sksubrec import Sample
from sksubrec.datasets import make_carts


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_distortions_hide_and_scale_what_they_say(load):
    module, rng = load("_distortions"), np.random.default_rng(0)
    mask = np.zeros((100, 200), bool)
    mask[30:70, 60:140] = True
    sample = Sample(mask.astype(np.uint8) * 255, mask)
    assert np.array_equal(module.DISTORTIONS["none"](sample, rng)[..., 0], sample.image)
    hidden = (module.occlude(sample, rng, 0.25) != sample.image[..., None]).any(axis=2)
    assert hidden.sum() == hidden[mask].sum() == mask.sum() / 4
    for factor in (0.5, 1.3):
        zoomed = module.zoom(sample, rng, factor)[..., 0] > 127
        assert zoomed.shape == mask.shape
        assert zoomed.sum() == pytest.approx(factor**2 * mask.sum(), rel=0.05)


def test_the_benchmark_prints_every_row(load, make_small, make_model, monkeypatch, capsys):
    benchmark, carts = load("subcategories"), make_carts(14, n_classes=2, size=72, random_state=0)
    monkeypatch.setattr(load("_protocol"), "_load", lambda root: carts)
    monkeypatch.setattr(benchmark, "_model", lambda options: make_small(options.cache))
    whole = {"whole-image pipeline": lambda **_: make_model("whole image")}
    monkeypatch.setattr(benchmark, "CONFIGURATIONS", whole)
    arguments = "- --seeds 1 --jobs 1 --per-class 5 --parts ablation robustness"
    monkeypatch.setattr(sys, "argv", ["subcategories.py", *arguments.split()])
    benchmark.main()
    lines = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()]
    rows = {name: cells for name, *cells in lines}
    assert {*benchmark.ENCODERS, *benchmark.MASKS, *benchmark.DISTORTIONS} <= set(rows)
    assert rows["none"][0] == rows["default"][0]
    inside, iou = map(float, rows["whole frame"])
    assert inside == pytest.approx(100 * iou, abs=0.2)
    assert float(rows["learned relevances"][0]) > inside
