import errno
import os

import joblib
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sksubrec._core import step
from sksubrec.workflow import class_names, load_model, save_model


def test_a_saved_model_is_also_a_plain_joblib_file(model, model_file, scenes, tmp_path):
    joblib.dump(model, tmp_path / "plain.joblib", compress=1)
    expected = model.predict_proba(scenes.X_test[:2])
    for loaded in (
        load_model(model_file),
        joblib.load(model_file),
        load_model(tmp_path / "plain.joblib"),
    ):
        assert_array_equal(loaded.predict_proba(scenes.X_test[:2]), expected)


def test_a_model_of_presence_keeps_its_class_names(presence_model, crowded, tmp_path):
    save_model(presence_model, tmp_path / "model")
    assert class_names(load_model(tmp_path / "model")) == crowded.target_names


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.6, 0.99])
@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_damage_anywhere_is_noticed(model_file, tmp_path, share, damage):
    content = bytearray(model_file.read_bytes())
    place = int(share * len(content))
    content[place] ^= 1
    (tmp_path / "bad.joblib").write_bytes(content[:place] if damage == "cut" else content)
    with pytest.raises(ValueError, match=r"bad\.joblib.*(damaged|empty)"):
        load_model(tmp_path / "bad.joblib")


def test_what_is_no_model_is_named(make_model, testing, tmp_path):
    for name, content in {"dict": {"a": 1}, "unfitted": make_model()}.items():
        joblib.dump(content, tmp_path / name)
        with pytest.raises(ValueError, match=f"{name} holds no fitted model"):
            load_model(tmp_path / name)
    joblib.dump(make_pipeline(LogisticRegression()).fit([[0], [1]], [0, 1]), tmp_path / "table")
    with pytest.raises(ValueError, match="takes no photos"):
        load_model(tmp_path / "table")
    with pytest.raises(ValueError, match=r"\.png is not a model"):
        load_model(testing.dataset.data[0].image)
    with pytest.raises(ValueError, match="is a folder"):
        load_model(tmp_path)
    with pytest.raises(FileNotFoundError, match="lost does not exist"):
        load_model(tmp_path / "lost")


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(step, "MODEL_FORMAT", step.MODEL_FORMAT + 1)
        save_model(model, tmp_path / "new.joblib")
    with pytest.raises(ValueError, match=r"new\.joblib is too new.*Upgrade sksubrec"):
        load_model(tmp_path / "new.joblib")


@pytest.mark.parametrize("cause", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_save_that_fails_costs_nothing(model, tmp_path, monkeypatch, snapshot, cause):
    def write_some(_, file):
        file.write(b"half a model")
        raise cause

    save_model(model, tmp_path / "model.joblib")
    before = snapshot(tmp_path)
    monkeypatch.setattr(joblib, "dump", write_some)
    for name in ("model.joblib", "other.joblib"):
        with pytest.raises(type(cause), match=f"{name}: No space left" if cause.args else None):
            save_model(model, tmp_path / name)
    assert snapshot(tmp_path) == before


def test_only_a_model_is_replaced_and_keeps_its_link_and_mode(model, tmp_path):
    (tmp_path / "annotations.json").write_text("{}")
    with pytest.raises(ValueError, match="exists and is no model"):
        save_model(model, tmp_path / "annotations.json")
    save_model(model, tmp_path / "model")
    (tmp_path / "model").chmod(0o600)
    (tmp_path / "latest").symlink_to("model")
    save_model(model, tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink()
    assert os.stat(tmp_path / "model").st_mode & 0o777 == 0o600


def test_someone_elses_pickle_is_not_replaced(model, tmp_path):
    joblib.dump({"notes": 1}, path := tmp_path / "data.joblib")
    with pytest.raises(ValueError, match="no model that sksubrec saved"):
        save_model(model, path)
    assert joblib.load(path) == {"notes": 1}
