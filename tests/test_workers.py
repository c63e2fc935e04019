"""Worker processes see the same photos as the caller."""

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from sklearn.utils.parallel import Parallel, delayed

from sksubrec import SegmentProposer, recognize
from sksubrec._core import stream
from sksubrec.recognition import _proposer


def boxes(model, X, n_jobs):
    return [found.box for found in recognize(model, X, n_jobs=n_jobs)]


def test_workers_follow_a_change_of_directory(fitted, scenes, save_samples, monkeypatch):
    for folder, samples in {"a": scenes.X[:9], "b": scenes.X[9:]}.items():
        paths = [sample.image for sample in save_samples(samples, folder)]
        monkeypatch.chdir(paths[0].parent)
        assert boxes(fitted, [path.name for path in paths], 2) == boxes(fitted, samples, 1)


def test_a_generator_may_reuse_its_buffer(fitted, scenes):
    def frames():
        buffer = np.empty_like(scenes.X[0].image)
        for sample in scenes.X:
            buffer[:] = sample.image
            yield buffer

    assert boxes(fitted, frames(), 2) == boxes(fitted, scenes.X, 1)


def test_a_truncated_pil_image_is_named_in_its_turn(fitted, scenes, save_samples):
    path = save_samples(scenes.X[:1])[0].image
    path.write_bytes(path.read_bytes()[:500])
    with Image.open(path) as truncated:
        results = recognize(fitted, [*scenes.X[:10], truncated], n_jobs=2)
        assert all(next(results).mask.any() for _ in range(10))
        with pytest.raises(ValueError, match=r"X\[10\]|0\.png"):
            next(results)


def test_a_photo_rewritten_during_the_work_is_not_cached(
    scenes, save_samples, tmp_path, monkeypatch
):
    first, second = (sample.image for sample in save_samples(scenes.X[:2]))
    propose = _proposer.propose_in

    def rewrite_and_propose(*args, **kwargs):
        first.write_bytes(second.read_bytes())
        return propose(*args, **kwargs)

    monkeypatch.setattr(_proposer, "propose_in", rewrite_and_propose)
    with pytest.raises(ValueError, match=r"0\.png changed while"):
        SegmentProposer(memory=tmp_path / "cache").transform([first])
    assert not list((tmp_path / "cache").rglob("output.pkl"))


def test_a_photo_rewritten_between_steps_reaches_no_cache(
    fitted, make_model, scenes, save_samples, tmp_path
):
    paths = [sample.image for sample in save_samples(scenes.X[:2])]
    records = fitted["propose"].transform(paths)
    paths[0].write_bytes(paths[1].read_bytes())
    for call in (make_model(memory=tmp_path / "cache")["encode"].fit, fitted["encode"].transform):
        with pytest.raises(ValueError, match=r"0\.png changed while"):
            call(records)
    assert not list((tmp_path / "cache").rglob("output.pkl"))


def test_a_stream_outlives_another_job_that_takes_the_workers_down(monkeypatch):
    monkeypatch.setattr(stream, "_PHOTOS_A_WORKER", 5)
    results = stream.stream(abs, range(-30, 0), 2)
    assert next(results) == 30
    with pytest.raises(TypeError):
        Parallel(2)(delayed(abs)(text) for text in "ab")
    assert list(results) == list(range(29, 0, -1))


def test_heic_files_are_decoded_in_workers(fitted, scenes, tmp_path):
    paths = [tmp_path / f"{index}.heic" for index in range(len(scenes.X_test))]
    for sample, path in zip(scenes.X_test, paths, strict=True):
        pillow_heif.from_pillow(Image.fromarray(sample.image)).save(path)
    scores = [result.scores for result in recognize(fitted, paths, n_jobs=2)]
    np.testing.assert_allclose(scores, fitted.predict_proba(paths), atol=1e-5)
