import pytest

from sksubrec._core import step as step_module
from sksubrec._core.parallel import TASK_SIZE
from sksubrec._core.records import as_records
from sksubrec._core.step import RecordStep


class Shouter(RecordStep):
    """Takes a photo's name, in capitals, for its encoding, and notes the work that it does."""

    def __init__(self, times=1, memory=None, n_jobs=None, verbose=None):
        self.times = times
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def run(self, names, failing=None):
        self.done = []

        def work(record):
            if record.name == failing:
                raise KeyboardInterrupt
            self.done.append(record.name)
            return record.name.upper() * self.times

        records = self._fill(
            "encoding",
            work,
            as_records(list(names)),
            lambda record: self._key(record.name),
            "Shouting",
        )
        return [record.encoding for record in records]


def test_repeated_photo_is_worked_on_once():
    step = Shouter()
    assert step.run("abab") == list("ABAB")
    assert step.done == ["a", "b"]


def test_cached_and_new_results_come_back_in_order(tmp_path):
    step = Shouter(memory=tmp_path)
    step.run("bd")
    assert step.run("abcde") == list("ABCDE")
    assert step.done == list("ace")


def test_only_settings_that_change_the_result_renew_it(tmp_path):
    step = Shouter(memory=tmp_path)
    step.run("a")
    step.set_params(n_jobs=2, verbose=False, memory=str(tmp_path)).run("a")
    assert not step.done
    assert step.set_params(times=2).run("a") == ["AA"]


def test_new_algorithm_version_renews_results(tmp_path, monkeypatch):
    step = Shouter(memory=tmp_path)
    step.run("a")
    monkeypatch.setattr(step_module, "ALGORITHM_VERSION", step_module.ALGORITHM_VERSION + 1)
    step.run("a")
    assert step.done == ["a"]


def test_interrupted_run_keeps_its_finished_tasks(tmp_path):
    step, names = Shouter(memory=tmp_path), [f"photo {i}" for i in range(2 * TASK_SIZE + 1)]
    with pytest.raises(KeyboardInterrupt):
        step.run(names, failing=names[-1])
    step.run(names)
    assert step.done == names[-1:]
