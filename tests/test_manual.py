"""The manual's code runs, and its API page is complete. Building the site runs the examples."""

import pkgutil
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import sksubrec
from sksubrec.cli._arguments import make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


COMMANDS = {
    line
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if line.startswith("sksubrec ")
}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, scenes):
    """Work in a folder with the files that the pages name."""
    monkeypatch.chdir(tmp_path)
    files = {}
    for name, label in zip(("cat", "dog"), np.unique(scenes.y), strict=False):
        for number, row in enumerate(np.flatnonzero(scenes.y == label), start=7):
            files[f"photos/{name}/{number:02}.jpg"] = scenes.X[row].image
            files[f"masks/{name}/{number:02}.png"] = scenes.X[row].mask
    cat, dog = (files[f"masks/{name}/07.png"] for name in ("cat", "dog"))
    files |= {
        "new1.jpg": scenes.X_test[0].image,
        "new2.jpg": scenes.X_test[1].image,
        "both.jpg": np.hstack([files["photos/cat/07.jpg"], files["photos/dog/07.jpg"]]),
        "both_cat.png": np.hstack([cat, np.zeros_like(dog)]),
        "both_dog.png": np.hstack([np.zeros_like(cat), dog]),
        "empty.jpg": np.zeros_like(scenes.X[0].image),
    }
    for name, array in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(array).save(name)
    yield
    plt.close("all")


@pytest.fixture
def small_recognizers(monkeypatch):
    """Let ``make_recognizer`` take the pages' arguments, but build a model that fits quickly."""
    make_recognizer = sksubrec.make_recognizer

    def make_small(*args, **kwargs):
        model = make_recognizer(*args, **kwargs).set_params(propose__n_segments=16)
        if isinstance(model["encode"], sksubrec.SPMEncoder):
            model["encode"].set_params(n_atoms=32, color=False, residuals=False)
        return model

    monkeypatch.setattr(sksubrec, "make_recognizer", make_small)


@pytest.mark.usefixtures("readers_folder", "small_recognizers")
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_python_of_a_page_runs_from_top_to_bottom(page):
    if page.stem == "pretrained":
        pytest.importorskip("transformers")
    namespace = {}
    for number, block in enumerate(blocks(page, "python"), start=1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    assert any(type(value).__module__.startswith("sk") for value in namespace.values())


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_command_of_a_page_is_accepted(command):
    words = shlex.split(command, comments=True)[1:]
    assert make_parser().parse_args(words).command == words[0]


def test_api_page_lists_every_public_name_once():
    listed, module = [], None
    for line in (ROOT / "doc/api.rst").read_text(encoding="utf-8").splitlines():
        if line.startswith(".. currentmodule:: "):
            module = import_module(line.split()[-1])
        elif re.fullmatch(r"   \w+", line):
            listed.append(getattr(module, line.strip()))

    names = [each.name for each in pkgutil.iter_modules(sksubrec.__path__)]
    names = [name for name in names if not name.startswith("_") and name != "cli"]
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (sksubrec, *(import_module(f"sksubrec.{name}") for name in names))
        for name in module.__all__
    }
    assert [name for name, it in public.items() if callable(it) and listed.count(it) != 1] == []
    assert set(listed) <= set(public.values())


def test_the_readmes_test_command_starts_without_the_pretrained_extra():
    code = """
import sys, pytest
class WithoutExtra:
    def find_spec(name, *_):
        if name in ("torch", "transformers"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, WithoutExtra)
sys.exit(pytest.main(["--collect-only", "-qq"]))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
