"""The commands' options. This module needs only the standard library, so that it loads at once."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from math import inf
from typing import Any

from sksubrec import __version__

COMMANDS = {
    "demo": "train on generated scenes, test on fresh ones and save a picture of the results",
    "check": "count photos and masks, find bad files and duplicates, and draw a sheet of overlays",
    "train": "train on labelled photos and save the model",
    "evaluate": "cross-validate, or test a saved model on new photos, and write an HTML report",
    "predict": "name and cut out the objects in new photos; run it again to resume",
}
# Each is None unless it is given.
TRAINING_OPTIONS = ("method", "features", "tune", "cache", "seed")
_MAX_SEED = 2**32 - 1


def make_parser() -> ArgumentParser:
    """The parser of all commands. It gives the chosen one's name as `command`."""
    parser = ArgumentParser("sksubrec", description="Name the object in a photo and cut it out.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    group = parser.add_subparsers(
        title="commands", dest="command", required=True, metavar="COMMAND"
    )
    demo, check, train, evaluate, predict = (
        group.add_parser(name, help=summary, description=summary)
        for name, summary in COMMANDS.items()
    )

    _add_output(demo, "the PNG picture", "sksubrec-demo.png")
    seed = _between(int, 0, _MAX_SEED)
    demo.add_argument("--seed", type=seed, default=0, help="of the scenes (default: 0)")
    _add_jobs(demo)

    _add_output(check, "the sheet", "check.html")
    check.add_argument(
        "--per-class", type=_between(int, 1), metavar="N", help="photos to show of each class"
    )
    _add_data(check, to_learn=False)
    _add_execution(check, dask=False)

    _add_output(train, "such as model.joblib")
    _add_output(evaluate, "the report", "report.html")
    evaluate.add_argument("--model", metavar="FILE", help="test this model, and train none")
    evaluate.add_argument("--folds", type=_between(int, 2), metavar="N", help="default: 5")
    for command in (train, evaluate):
        _add_data(command)
        _add_training(command)
        _add_execution(command)

    _add_prediction(predict)
    _add_execution(predict, progress=True)
    for command in (evaluate, predict):
        command.add_argument(
            "--reject-unknown",
            action=BooleanOptionalAction,
            default=True,
            help='report an out-of-distribution image as "unknown" (default: on)',
        )
        command.add_argument(
            "--trust-model",
            action="store_true",
            help="load a model that contains types outside the allow-list; this can run code",
        )
    return parser


def _between(kind: type, least: float, most: float = inf) -> Callable[[str], Any]:
    """A parser of numbers in a range."""

    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            limits = f"at least {least}" if most == inf else f"from {least} to {most}"
            raise ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    return number


def _parse_mask_value(text: str) -> str | int:
    try:
        return text if text == "nonzero" else int(text)
    except ValueError:
        raise ArgumentTypeError(f"must be nonzero or integers, not {text}") from None


def _add_output(
    parser: ArgumentParser, what: str, default: str | None = None, metavar: str = "FILE"
) -> None:
    text = f"{what} (default: {default})" if default else what
    parser.add_argument(
        "-o", "--output", default=default, required=not default, metavar=metavar, help=text
    )


def _add_data(parser: ArgumentParser, *, to_learn: bool = True) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a folder of class folders, a COCO JSON file, a folder of LabelMe files, or the "
        "folder of VOC or Caltech-101",
    )
    add = parser.add_argument_group("data").add_argument
    add("--masks", metavar="DIR", help="masks in folders that mirror the classes'")
    add(
        "--mask-values",
        nargs="+",
        type=_parse_mask_value,
        metavar="VALUE",
        help="the object's values in mask files: integers, or nonzero for the union of all labels",
    )
    add("--photos", metavar="DIR", help="COCO's or LabelMe's, if they are not found")
    add("--split", help="of VOC: train, val, trainval (default) or test")
    add(
        "--near-duplicates",
        action=BooleanOptionalAction,
        default=True,
        help="find near-duplicates, not only identical images (default: on)",
    )
    if to_learn:
        add(
            "--groups",
            metavar="FILE|PATTERN",
            help="images to keep in one fold: a CSV file of path and group, or a regular "
            "expression that captures the group in the path",
        )
        add("--classes", nargs="+", metavar="NAME", help="use only these classes")
        add("--skip-bad", action="store_true", help="leave out what check calls errors")


def _add_training(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    add("--method", choices=("submodular", "paper", "subcategory"), help="default: submodular")
    add("--features", choices=("sift", "dinov2"), help="default: sift; dinov2 needs PyTorch")
    add("--tune", action="store_true", default=None, help="search lambda and delta")
    add("--cache", metavar="DIR", help="keep the steps' results for later runs")
    add("--seed", type=_between(int, 0, _MAX_SEED), metavar="N", help="default: 0")


def _add_prediction(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file, such as one from train")
    add("photos", metavar="PHOTOS", nargs="+", help="files, and folders to search")
    _add_output(parser, "for predictions.csv and masks/", metavar="DIR")
    add(
        "--min-score",
        type=_between(float, 0, 1),
        default=0.0,
        metavar="P",
        help='call an answer of lower probability "unknown"',
    )
    add("--cutouts", action="store_true", help="also write transparent cut-outs")
    add("--coco", action="store_true", help="also write coco.json")
    add("--coco-reference", metavar="FILE", help="take image and category ids from this COCO file")
    add("--coco-results", action="store_true", help="also write coco_results.json, for loadRes")
    add("--labelme", action="store_true", help="also write LabelMe files to correct")


def _add_execution(
    parser: ArgumentParser, *, dask: bool = True, progress: bool | None = None
) -> None:
    group = parser.add_argument_group("execution")
    _add_jobs(where := group.add_mutually_exclusive_group())
    if dask:
        where.add_argument("--dask", metavar="ADDRESS", help="use this Dask scheduler's workers")
    group.add_argument(
        "--progress",
        action=BooleanOptionalAction,
        default=progress,
        help=f"show progress (default: {'always' if progress else 'on a terminal'})",
    )


def _add_jobs(group: Any) -> None:
    def jobs(text: str) -> int:
        if int(text) == 0:
            raise ArgumentTypeError("must not be 0")
        return int(text)

    group.add_argument(
        "--jobs", type=jobs, default=-1, metavar="N", help="workers (default: one a core)"
    )
