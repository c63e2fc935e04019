"""The other features and the other method, from training to a resumed run."""

import pytest

from sksubrec import workflow


@pytest.mark.parametrize(
    ("method", "features", "smaller"),
    [("subcategory", "sift", {}), ("submodular", "dinov2", {"encode__side": 112})],
)
def test_it_trains_saves_evaluates_and_resumes(
    training, testing, tmp_path, method, features, smaller
):
    if features == "dinov2":
        pytest.importorskip("transformers")
    model, path = workflow.make_model(method, features).set_params(**smaller), tmp_path / "model"
    workflow.save_model(workflow.train(training.dataset, model), path)
    assert workflow.evaluate(workflow.load_model(path), testing.dataset).mask_iou[0] > 0.5
    for n_resumed in (0, 9):
        tally = workflow.predict(workflow.load_model(path), [testing.photos], tmp_path / "out")
        assert (tally.n_failed, tally.n_resumed) == (0, n_resumed)
