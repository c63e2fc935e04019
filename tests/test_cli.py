import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sksubrec.cli import main
from sksubrec.pipeline import FEATURES
from sksubrec.workflow._train import METHODS


def test_demo_shows_that_segmentation_helps(tmp_path, capsys):
    main(["demo", "-o", str(tmp_path / "demo.png")])
    figures = dict(re.findall(r"^(.+): +([\d.]+)", capsys.readouterr().out, re.MULTILINE))
    assert float(figures["Accuracy"]) >= 90
    assert float(figures["Accuracy"]) >= float(figures["Whole-image accuracy"]) + 5
    assert float(figures["Mean mask IoU"]) >= 0.85
    with Image.open(tmp_path / "demo.png") as picture:
        assert np.asarray(picture).std() > 20


def test_demo_refuses_a_missing_folder_before_training(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["demo", "-o", str(tmp_path / "missing" / "demo.png")])
    printed = capsys.readouterr()
    assert "missing" in printed.err
    assert not printed.out


def test_no_command_prints_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: sksubrec" in capsys.readouterr().err


def test_the_command_offers_every_method_of_the_library(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--help"])
    shown = capsys.readouterr().out
    assert "--method {" + ",".join(METHODS) + "}" in shown
    assert "--features {" + ",".join(FEATURES) + "}" in shown


@pytest.mark.parametrize("option", ["--jobs=0", "--seed=-1"])
def test_the_demo_refuses_a_wrong_option_as_the_others_do(option):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", option])


@pytest.mark.parametrize(
    ("word", "status", "error"), [("--help", 0, ""), ("demo", 130, "sksubrec: interrupted.\n")]
)
def test_help_loads_no_library_and_ctrl_c_while_one_loads_is_quiet(word, status, error):
    code = """
import runpy, sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
runpy.run_module("sksubrec", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", code, word], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, error)
