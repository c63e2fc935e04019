"""Time each stage beside its fastest peer, on one thread. Run it on an idle machine."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import _speed_pipeline as pipeline
import _speed_stages as stages
from _protocol import print_table
from _timing import HEADER
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

PARTS = {
    part.__name__: part
    for part in (
        *(stages.sift, stages.lasso, stages.coder, stages.proposals, stages.greedy),
        *(pipeline.fit, pipeline.one_photo, pipeline.search, pipeline.workers),
        *(pipeline.scaling, pipeline.large_photo, pipeline.stream, pipeline.pretrained),
    )
}


def run_part(name: str, options: argparse.Namespace) -> list[list[str]]:
    """The part's rows, or one that says what it lacks."""
    try:
        with threadpool_limits(1):
            return [row.cells() for row in PARTS[name](options)]
    except ImportError as error:
        return [[name, f"{error.name} is missing", "", "", "", "", "not run"]]
    finally:
        # This process could not end while joblib's idle workers live.
        get_reusable_executor(reuse=True).shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Caltech-101")
    parser.add_argument("--eth80", type=Path, help="the folder of ETH-80's eight classes")
    parser.add_argument("--vlfeat", help="the path of libvl, unless it is installed system-wide")
    parser.add_argument("--model", type=Path, help="a saved model, in place of the one from fit")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()

    kernels = {f"{each['prefix']} for {each.get('architecture')}" for each in threadpool_info()}
    print("Libraries:", ", ".join(sorted(kernels)))
    rows = []
    with TemporaryDirectory() as folder:
        options.work = Path(folder)
        for name in options.parts:
            # A process for each part, so that its peak memory is its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found = process.submit(run_part, name, options).result()
            print(*(" | ".join(row) for row in found), sep="\n", file=sys.stderr, flush=True)
            rows += found
    print_table(HEADER, rows)
    sys.exit(any(row[-1] != "yes" for row in rows))


if __name__ == "__main__":
    main()
