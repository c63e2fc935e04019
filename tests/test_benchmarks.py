"""The benchmarks' protocol, on a small stand-in for Caltech-101."""

import importlib
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.utils import Bunch

from sksubrec import Sample
from sksubrec.datasets import make_scenes


@pytest.fixture
def protocol(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    module = importlib.import_module("_protocol")
    scenes = make_scenes(120, n_classes=2, size=32, random_state=0)
    monkeypatch.setattr(module, "_load", lambda root: scenes)
    return module


def test_a_split_is_disjoint_and_has_the_stated_sizes(protocol):
    split = protocol.split_caltech("", 6, seed=1, n_masks=2)
    assert not {id(s.image) for s in split.train} & {id(s.image) for s in split.test}
    assert set(Counter(split.train_labels).values()) == {6}
    assert set(Counter(split.test_labels).values()) == {50}
    masked = [s.mask is not None for s in split.train]
    assert set(Counter(split.train_labels[masked]).values()) == {2}
    assert all(s.mask is not None for s in split.test)


def test_a_stored_row_serves_only_the_same_settings(protocol, make_model, tmp_path):
    options = Namespace(cache=tmp_path, data=tmp_path)
    assert protocol.remember(options, "row", make_model(), lambda: 1) == 1
    assert protocol.remember(options, "row", make_model(), lambda: 2) == 1
    assert protocol.remember(options, "row", make_model(select__threshold=0.3), lambda: 3) == 3


def test_the_paper_benchmark_prints_each_point_of_the_grid(
    protocol, make_model, monkeypatch, tmp_path, capsys
):
    paper = importlib.import_module("paper")
    monkeypatch.setattr(paper, "make_recognizer", lambda **_: make_model(memory=tmp_path))
    sizes = {"per_class": 2, "test_per_class": 2}
    paper.figure_3(Namespace(data=tmp_path, cache=tmp_path, jobs=1, seeds=[1], **sizes))
    lines = capsys.readouterr().out.split("| --- |\n")[1].splitlines()
    rows = {tuple(row[:2]): row[2:] for row in np.loadtxt([x.replace("|", "") for x in lines])}
    assert len(rows) == len(paper.ENTROPY_WEIGHTS) * len(paper.FACILITY_COSTS)
    assert rows[1.5, 2][-1] == 0
    assert rows[0, 32][-2] < rows[0, 0.5][-2]


def test_every_configuration_is_valid_and_differs_from_the_others(protocol):
    factories = importlib.import_module("_configurations").CONFIGURATIONS
    descriptions = {
        str(sorted(make().get_params().items(), key=str)) for make in factories.values()
    }
    assert len(descriptions) == len(factories)


def test_voc_overlaps_pool_the_pixels_and_give_each_to_the_likeliest_class(
    protocol, monkeypatch, tmp_path
):
    voc = importlib.import_module("voc2007")
    (tmp_path / "SegmentationClass").mkdir()
    Image.fromarray(np.uint8([[0, 1, 1, 2, 255]])).save(tmp_path / "SegmentationClass" / "a.png")
    masks = np.array([[[0, 0, 1, 1, 1]], [[0, 1, 1, 0, 0]]], bool)
    found = Bunch(objects=[Bunch(label=1, mask=masks[0]), Bunch(label=0, mask=masks[1])])
    monkeypatch.setattr(voc, "recognize", lambda model, photos, reject_unknown: [found])
    samples = [Sample(tmp_path / "JPEGImages" / "a.jpg", {}), Sample("unsegmented.jpg")]
    test = Bunch(data=samples, target_names=["first", "second"])
    assert voc.class_overlaps(None, test).tolist() == [1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("target", "checks", "met"),
    [
        ({"faster": 2}, {}, True),
        ({"faster": 4}, {}, False),
        ({"faster": 2}, {"other picks": False}, False),
        ({"at_most": 0.4}, {}, True),
        ({"at_most": 0.3}, {}, False),
    ],
)
def test_a_speed_row_is_met_only_with_its_ratio_and_its_checks(protocol, target, checks, met):
    row = importlib.import_module("_timing").Row("work", "peer", (1, 3), checks=checks, **target)
    assert row.cells()[-1] == ("yes" if met else "NO")


def test_a_missing_peer_is_reported(protocol, monkeypatch):
    monkeypatch.setitem(sys.modules, "submodlib", None)
    (row,) = importlib.import_module("speed").run_part("greedy", Namespace())
    assert (row[1], row[-1]) == ("submodlib is missing", "not run")
