"""Pretrained features: the real DINOv2, and tiny random networks for what needs no training."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

from sksubrec import PretrainedEncoder, RidgeMaskClassifier, Sample, make_recognizer, recognize
from sksubrec.datasets import load_caltech101, make_scenes
from sksubrec.metrics import mask_iou, mask_iou_scorer
from sksubrec.workflow._fingerprint import compute_fingerprint

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
huggingface_hub = pytest.importorskip("huggingface_hub")

from sksubrec.features import _hub, _vision_transformer  # noqa: E402
from sksubrec.features._vision_transformer import VisionTransformer, patch_grid  # noqa: E402

MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]


def save_network(folder, kind="dinov2", seed=0, head=transformers.AutoModel):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "patch_size": 8}
    config = transformers.AutoConfig.for_model(
        kind, **sizes, intermediate_size=32, image_size=32, initializer_range=0.1
    )
    head.from_config(config).save_pretrained(folder)
    scaling = {"image_mean": MEAN, "image_std": DEVIATION}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_network(tmp_path_factory.mktemp("network"))


@pytest.fixture(scope="module")
def make_small(make_model, tiny):
    def make(**params):
        return make_model(encode=PretrainedEncoder(tiny, side=64), **params)

    return make


@pytest.fixture(scope="module")
def small(make_small, scenes):
    return make_small().fit(scenes.X, scenes.y)


def test_encoder_fixes_one_intensity_scale_at_fit(tiny, scenes):
    bright = scenes.X[0].image * np.uint16(16)
    encoder = PretrainedEncoder(tiny, side=64).fit([bright])
    (record,) = encoder.transform([bright // 4])
    assert record.read().pixels.max() <= 64
    assert not np.array_equal(*tokens(encoder, [bright, bright // 4]))


def tokens(encoder, X):
    return [record.encoding.patches() for record in encoder.transform(X)]


def test_real_network_names_and_cuts_out_real_objects_from_three_photos(data_dir):
    caltech = load_caltech101(data_dir / "caltech-101")
    rows = np.array(
        [np.flatnonzero(caltech.target == c)[:7] for c in ("kangaroo", "llama", "lobster", "ant")]
    )
    train, test = ([caltech.data[i] for i in part.ravel()] for part in (rows[:, :3], rows[:, 3:]))
    model = make_recognizer("dinov2").fit(train, caltech.target[rows[:, :3].ravel()])
    assert model.score(test, caltech.target[rows[:, 3:].ravel()]) > 0.9
    assert mask_iou_scorer(model, test) > 0.7


def test_real_network_gives_each_class_of_a_photo_its_own_mask():
    train, test = (
        make_scenes(n, n_classes=3, size=128, max_objects=2, random_state=n) for n in (40, 12)
    )
    model = make_recognizer("dinov2").fit(train.data, train.target)
    assert (model.predict(test.data) == test.target).mean() > 0.85
    overlaps = [
        mask_iou(sample.mask[each.label], each.mask)
        for sample, found in zip(test.data, recognize(model, test.data), strict=True)
        for each in found.objects
        if len(sample.mask) == 2 and each.label in sample.mask
    ]
    assert len(overlaps) >= 4
    assert np.mean(overlaps) > 0.7
    # The network has 88 MB of weights.
    assert len(pickle.dumps(model["encode"])) < 2000


def test_reduced_precision_changes_the_real_tokens_little(scenes):
    encoder = PretrainedEncoder(side=112, precision="float32").fit(scenes.X)
    (exact,) = tokens(encoder, scenes.X[:1])
    (rounded,) = tokens(encoder.set_params(precision="bfloat16"), scenes.X[:1])
    assert 0 < np.linalg.norm(exact - rounded) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("kind", "n_special"), [("dinov2", 1), ("dinov2_with_registers", 5), ("vit", 1), ("deit", 2)]
)
def test_tokens_are_those_of_the_network_in_their_places(tmp_path, kind, n_special):
    folder = save_network(tmp_path, kind)
    photo = np.random.default_rng(0).integers(256, size=(128, 200, 3), dtype=np.uint8)
    (record,) = PretrainedEncoder(folder, side=160, precision="float32").fit_transform([photo])
    pixels = torch.tensor(((photo / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None]).float()
    with torch.inference_mode():
        network = transformers.AutoModel.from_pretrained(folder)
        expected = network(pixels, interpolate_pos_encoding=True).last_hidden_state[0].numpy()
    assert_allclose(record.encoding.summary, expected[0], atol=1e-4)
    patches = expected[n_special:].reshape(16, 25, -1)
    assert_allclose(record.encoding.patches()[..., :16], patches, atol=0.02)


def test_a_classifiers_checkpoint_has_the_same_digest_on_each_load(tmp_path, scenes):
    first = save_network(tmp_path / "a", "vit", head=transformers.AutoModelForImageClassification)
    second = shutil.copytree(first, tmp_path / "b")
    assert len({PretrainedEncoder(f).fit(scenes.X).weights_digest_ for f in (first, second)}) == 1


@pytest.mark.parametrize("shape", [(300, 300), (200, 300), (300, 100), (32, 448), (5000, 20)])
def test_the_grid_keeps_the_proportions_and_about_the_number_of_patches(shape):
    rows, columns = patch_grid(shape, 16)
    assert 240 <= rows * columns <= 272
    assert rows / columns == pytest.approx(np.clip(shape[0] / shape[1], 1 / 16, 16), rel=0.15)


def test_batches_and_workers_change_nothing(tiny, scenes):
    X = [sample.image[: 64 - 20 * (i % 3)] for i, sample in enumerate(scenes.X[:8])]
    encoder = PretrainedEncoder(tiny, side=64, batch_size=1, precision="float32").fit(X)
    expected = tokens(encoder, X)
    assert len({each.shape for each in expected}) == 3
    for params in ({"batch_size": 5}, {"n_jobs": 2}):
        for found, alone in zip(tokens(encoder.set_params(**params), X), expected, strict=True):
            assert_allclose(found, alone, atol=0.04)


def test_a_saved_model_takes_the_same_weights_from_anywhere_and_refuses_others(
    small, tiny, scenes, tmp_path
):
    joblib.dump(small, tmp_path / "model.joblib")
    folder = shutil.copytree(tiny, tmp_path / "moved")
    model = joblib.load(tmp_path / "model.joblib").set_params(encode__model=folder)
    assert_array_equal(model.predict_proba(scenes.X_test), small.predict_proba(scenes.X_test))
    save_network(folder, seed=1)
    for use in (model.predict, lambda X: next(recognize(model, X))):
        with pytest.raises(ValueError, match=r"weights of .*moved.* are not those"):
            use(scenes.X_test)


def test_the_cache_serves_all_folds_but_not_other_weights(
    make_small, scenes, tmp_path, monkeypatch
):
    seen, describe = [], VisionTransformer.describe
    monkeypatch.setattr(VisionTransformer, "describe", lambda *a: seen.extend(a[1]) or describe(*a))
    model = make_small(encode__memory=tmp_path / "cache")
    cross_val_score(model, scenes.X, scenes.y, cv=2, error_score="raise")
    assert len(seen) == len(scenes.X)
    other = save_network(tmp_path / "other", seed=1)
    model["encode"].set_params(model=other).fit_transform(scenes.X[:2])
    assert len(seen) == len(scenes.X) + 2


def test_recognize_agrees_with_predict_and_ignores_masks(small, scenes):
    found = list(recognize(small, [Sample(s.image, ~s.mask) for s in scenes.X_test]))
    assert_allclose([each.scores for each in found], small.predict_proba(scenes.X_test), atol=1e-3)
    pairs = zip(found, scenes.X_test, strict=True)
    assert np.mean([mask_iou(sample.mask, each.mask) for each, sample in pairs]) > 0.6


@pytest.mark.parametrize("n_masks", [0, 1, 2])
def test_it_learns_from_hardly_any_mask(make_small, scenes, n_masks):
    X = scenes.X[:n_masks] + [sample.image for sample in scenes.X[n_masks:]]
    model = make_small().fit(X, scenes.y)
    assert ("patches" in model["regress"].models_) == (n_masks > 1)
    assert mask_iou_scorer(model, scenes.X_test) > 0.5


@pytest.mark.parametrize("shape", [(8, 8), (20, 5000), (300, 3)])
def test_odd_shapes_and_blank_photos_get_a_mask(small, shape):
    images = [np.zeros((*shape, 3), np.uint8)]
    assert next(recognize(small, images)).objects == []
    (found,) = recognize(small, images, reject_unknown=False)
    assert found.mask.shape == shape
    assert np.isfinite(found.scores).all()


def test_encoder_and_classifier_alone_are_a_probe(tiny, scenes):
    model = make_pipeline(PretrainedEncoder(tiny, side=64), RidgeMaskClassifier(1e-4))
    assert model.fit(scenes.X, scenes.y).score(scenes.X, scenes.y) > 0.7


def test_an_unfitted_or_changed_encoder_is_refused(small, scenes):
    with pytest.raises(NotFittedError):
        clone(small["encode"]).transform(scenes.X)
    with pytest.raises(ValueError, match="side=64"):
        clone(small["encode"]).fit(scenes.X).set_params(side=96).transform(scenes.X)


@pytest.mark.parametrize(
    "params",
    [
        {"model": 3},
        {"side": 8},
        {"side": 5000},
        {"batch_size": 0},
        {"precision": "int4"},
        {"device": "abacus"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_refused_by_name(tiny, scenes, params):
    with pytest.raises((TypeError, ValueError), match=next(iter(params))):
        PretrainedEncoder(tiny).set_params(**params).fit(scenes.X)


def test_another_kind_of_network_is_refused(tmp_path, scenes):
    transformers.ResNetConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="of type 'resnet'"):
        PretrainedEncoder(tmp_path).fit(scenes.X)


@pytest.mark.parametrize("name", ["config.json", "preprocessor_config.json", "model.safetensors"])
def test_a_damaged_folder_is_named(tiny, tmp_path, scenes, name):
    folder = shutil.copytree(tiny, tmp_path / "damaged")
    (folder / name).write_text("{}")
    with pytest.raises(ValueError, match=r"Cannot load model=.*damaged"):
        PretrainedEncoder(folder).fit(scenes.X)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("config.json", {"num_attention_heads": 4}),
        ("preprocessor_config.json", {"do_normalize": False}),
    ],
)
def test_the_same_weights_used_otherwise_are_refused(tiny, tmp_path, scenes, name, change):
    file = shutil.copytree(tiny, tmp_path / "changed") / name
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ValueError, match="are not those"):
        PretrainedEncoder(tiny).fit(scenes.X).set_params(model=file.parent).transform(scenes.X)


def test_a_relative_folder_is_found_from_another_directory(tiny, tmp_path, scenes, monkeypatch):
    monkeypatch.chdir(tiny.parent)
    encoder = PretrainedEncoder(f"./{tiny.name}", side=64).fit(scenes.X)
    saved, expected = pickle.dumps(encoder), tokens(encoder, scenes.X[:1])
    monkeypatch.chdir(tmp_path)
    assert_array_equal(tokens(pickle.loads(saved), scenes.X[:1]), expected)


def test_config_cannot_select_code_to_run(tiny, tmp_path, scenes):
    directory = shutil.copytree(tiny, tmp_path / "network")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w')")
    config = json.loads((directory / "config.json").read_text()) | {
        "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"},
        "attn_implementation": "eager",
        "_attn_implementation_internal": "eager",
    }
    (directory / "config.json").write_text(json.dumps(config))
    network = PretrainedEncoder(directory).fit(scenes.X)._fitted_network()
    assert network.module.config._attn_implementation == "sdpa"
    assert not (tmp_path / "marker").exists()
    config["quantization_config"] = {"quant_method": "fp8"}
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="quantization_config"):
        PretrainedEncoder(directory).fit(scenes.X)


REPOSITORY, OLD_COMMIT, NEW_COMMIT = "owner/network", "b" * 40, "a" * 40


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """A mock hub on loopback, with an empty cache. It never answers `stalled_methods`."""
    commits = {OLD_COMMIT: tiny, NEW_COMMIT: save_network(tmp_path / "new", seed=1)}
    state = Bunch(commits=commits, main=OLD_COMMIT, stalled_methods=(), requests=[])
    state.cache, stopped = tmp_path / "cache", threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            if self.command in state.stalled_methods:
                stopped.wait()
                return
            *_, revision, file_name = self.path.split("/")
            commit = state.main if revision == "main" else revision
            exists = commit in commits and (commits[commit] / file_name).exists()
            body = (commits[commit] / file_name).read_bytes() if exists else b""
            self.send_response(200 if exists else 404)
            if not exists:
                error_code = "EntryNotFound" if commit in commits else "RevisionNotFound"
                self.send_header("X-Error-Code", error_code)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(state.cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_ETAG_TIMEOUT": 1000,
            "HF_HUB_DOWNLOAD_TIMEOUT": 1000,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()
        yield state
        stopped.set()
        server.shutdown()
    huggingface_hub.close_session()


def fit_and_reload(X, model_format=2):
    encoder = PretrainedEncoder(REPOSITORY, side=64).fit(X)
    if model_format == 1:
        del encoder.revision_, encoder._repository
    return pickle.loads(pickle.dumps(encoder)), tokens(encoder, X[:1])


@pytest.mark.parametrize("model_format", [1, 2])
def test_cached_weights_load_without_a_request_after_main_moved(hub, scenes, model_format):
    encoder, expected = fit_and_reload(scenes.X, model_format)
    fingerprint = compute_fingerprint([encoder], [])
    hub.main = NEW_COMMIT
    for path in hub.commits[NEW_COMMIT].iterdir():
        huggingface_hub.hf_hub_download(REPOSITORY, path.name)
    hub.requests.clear()
    _vision_transformer._load_directory.cache_clear()
    assert_array_equal(tokens(encoder, scenes.X[:1]), expected)
    assert clone(encoder).fit(scenes.X).revision_ == NEW_COMMIT
    assert hub.requests == []
    assert encoder.revision_ == {1: None, 2: OLD_COMMIT}[model_format]
    assert compute_fingerprint([encoder], []) == fingerprint


@pytest.mark.parametrize("deleted", ["*", "model.safetensors"])
def test_uncached_weights_are_downloaded_at_the_recorded_revision(hub, scenes, deleted):
    encoder, expected = fit_and_reload(scenes.X)
    for path in list(hub.cache.glob(f"*/snapshots/*/{deleted}")):
        path.unlink()
    hub.main, hub.requests = NEW_COMMIT, []
    assert_array_equal(tokens(encoder, scenes.X[:1]), expected)
    assert {path.split("/")[-2] for path in hub.requests} == {OLD_COMMIT}


def test_deleted_revision_falls_back_to_main_only_with_the_same_weights(hub, scenes):
    encoder, expected = fit_and_reload(scenes.X)
    shutil.rmtree(hub.cache)
    hub.main, original = NEW_COMMIT, hub.commits.pop(OLD_COMMIT)
    with pytest.raises(ValueError, match="are not those"):
        encoder.transform(scenes.X[:1])
    shutil.rmtree(hub.cache)
    hub.commits[NEW_COMMIT] = original
    assert_array_equal(tokens(encoder, scenes.X[:1]), expected)


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_stalled_hub_times_out_whatever_the_configured_timeouts(hub, scenes, monkeypatch, method):
    encoder, _ = fit_and_reload(scenes.X)
    shutil.rmtree(hub.cache)
    hub.stalled_methods = [method]
    monkeypatch.setattr(_hub, "_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr("time.sleep", lambda _: None)
    with pytest.raises(ValueError, match=f"{REPOSITORY}.*{OLD_COMMIT} is not cached.*Timeout"):
        encoder.transform(scenes.X[:1])
    assert huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT == 1000


@pytest.mark.parametrize("checkpoint", ["sharded", "pickled"])
def test_other_checkpoint_formats_are_downloaded(hub, tiny, tmp_path, scenes, checkpoint):
    directory = hub.commits[OLD_COMMIT] = shutil.copytree(tiny, tmp_path / checkpoint)
    (directory / "model.safetensors").unlink()
    network = transformers.AutoModel.from_pretrained(tiny)
    if checkpoint == "sharded":
        network.save_pretrained(directory, max_shard_size="50KB")
    else:
        torch.save(network.state_dict(), directory / "pytorch_model.bin")
    expected = PretrainedEncoder(tiny).fit(scenes.X).weights_digest_
    assert PretrainedEncoder(REPOSITORY).fit(scenes.X).weights_digest_ == expected


def test_another_location_of_the_weights_keeps_the_fingerprint(hub, tiny, scenes):
    encoder, expected = fit_and_reload(scenes.X)
    fingerprint = compute_fingerprint([encoder], [])
    hub.commits["c" * 40], hub.main, hub.requests = tiny, "c" * 40, []
    for location in (tiny, "mirror/network"):
        assert_array_equal(tokens(encoder.set_params(model=location), scenes.X[:1]), expected)
        assert compute_fingerprint([encoder], []) == fingerprint
    assert not any(OLD_COMMIT in path for path in hub.requests)


def test_the_core_never_imports_torch_and_its_absence_is_explained():
    script = """
import sys, numpy, sksubrec
encoder = sksubrec.make_recognizer("dinov2")["encode"]
assert not {"torch", "transformers"} & set(sys.modules)
sys.modules["torch"] = None
encoder.fit([numpy.zeros((8, 8, 3), "uint8")])
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert 'pip install "sksubrec[pretrained]"' in error.splitlines()[-1]
