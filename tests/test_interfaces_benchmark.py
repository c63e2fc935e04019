"""The benchmark of all public calls: that it leaves none out, and that it can fail."""

import importlib
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def interfaces(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("interfaces")


def test_every_public_name_has_a_row(interfaces):
    assert interfaces.untimed_names(interfaces.ROWS) == []


@pytest.mark.parametrize("name", ["load_voc", "SPMEncoder.transform", "sksubrec train"])
def test_a_name_without_a_row_is_found(interfaces, name):
    rows = [row for row in interfaces.ROWS if row.names != name]
    assert interfaces.untimed_names(rows) == [name]


def test_only_growth_beyond_the_jobs_need_is_a_fault(interfaces):
    def faults(costs, **powers):
        return list(interfaces.faults(interfaces.Row("f", 1, "photos", print, **powers), costs))

    assert faults([(1, None), (12, None)]) == faults([(1, None), (90, None)], power=2) == []
    assert faults([(1, None), (90, None)]) == ["f: time grew 90 times, not 10."]
    assert faults([(1, 5), (9, 50)], memory_power=0) == ["f: memory grew 10 times, not 1."]


def test_memory_is_measured_at_both_sizes(interfaces):
    row = interfaces.Row("f", 10**5, "", lambda n: lambda: np.ones(n), memory_power=1)
    assert [peak for _, peak in interfaces.measure(row)] == pytest.approx([8e5, 8e6], rel=0.05)
