"""Run ``sksubrec predict`` on many photos, 1% of them damaged: whole, then killed and resumed."""

import argparse
import csv
import hashlib
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from _protocol import print_table, split_caltech
from sklearn.pipeline import Pipeline

from sksubrec import make_recognizer
from sksubrec.workflow import save_model

SMALL = {
    "propose__max_side": 32,
    "propose__n_segments": 10,
    "encode__max_side": 32,
    "encode__n_atoms": 32,
}
# The other side of the comparison is a process too, so that both pay for starting and loading.
RECOGNIZE = """
import sys, joblib, pathlib, sksubrec
paths = sorted(pathlib.Path(sys.argv[2]).rglob("*sound.jpg"))
for _ in sksubrec.recognize(joblib.load(sys.argv[1]), paths, n_jobs=int(sys.argv[3])):
    pass
"""


def copy_photos(data: str, folder: Path, n_photos: int) -> int:
    """Copy test photos, cut every hundredth short, and return how many those are."""
    test = split_caltech(data, 30, seed=1).test
    order = np.random.default_rng(0).permutation(len(test))
    for index, row in enumerate(islice(cycle(order), n_photos)):
        content, is_damaged = Path(test[row].image).read_bytes(), index % 100 == 99
        path = folder / f"{index // 500:03}" / f"{index:06}-{'cut' if is_damaged else 'sound'}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content[: len(content) // 2] if is_damaged else content)
    return n_photos // 100


def fit_model(data: str, kind: str) -> Pipeline:
    """The default on 10 photos of every class, or a small model on those of three classes."""
    split = split_caltech(data, 10, seed=1)
    if kind == "default":
        return make_recognizer().fit(split.train, split.train_labels)
    return make_recognizer().set_params(**SMALL).fit(split.train[:30], split.train_labels[:30])


def watch(command: list[object], kill_at: Path | None = None) -> tuple[float, float, list[float]]:
    """Seconds on the clock and of CPU, and the megabytes held over time, workers included."""
    start, used, held = time.perf_counter(), {}, []
    process = psutil.Popen([sys.executable, *map(str, command)], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children()]
            used.update({each.pid: sum(each.cpu_times()[:2]) for each in family})
            held.append(sum(each.memory_info().rss for each in family) / 1e6)
            if kill_at and kill_at.exists():
                for each in family:
                    each.kill()
        time.sleep(0.1)
    if process.returncode and not kill_at:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, sum(used.values()), held


def digests(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}


def measure(options: argparse.Namespace, work: Path) -> dict[str, bool]:
    photos, whole, resumed = work / "photos", work / "whole", work / "resumed"
    n_damaged = copy_photos(options.data, photos, options.photos)
    save_model(fit_model(options.data, options.model), model := work / "model.joblib")
    predict = ["-m", "sksubrec", "predict", model, photos, "--jobs", options.jobs, "-o"]
    clock, cpu, held = watch([*predict, whole])
    their_clock, their_cpu, _ = watch(["-c", RECOGNIZE, model, photos, options.jobs])
    with open(whole / "predictions.csv", encoding="utf-8") as file:
        failed = [row["status"] != "ok" for row in csv.DictReader(file)]
    early, late = (max(part) for part in np.array_split(held, 2))
    findings = {
        f"{len(failed):,} rows": len(failed) == options.photos,
        f"{sum(failed)} errors": sum(failed) == n_damaged,
        f"{early:.0f} MB at most in the first half, {late:.0f} in the second": late < early + 20,
        f"{their_clock / clock:.0%} of the speed of recognize: {clock:.1f} s against "
        f"{their_clock:.1f}": their_clock >= 0.9 * clock,
        f"{their_cpu / cpu:.0%} by CPU time: {cpu:.1f} s against {their_cpu:.1f}": (
            their_cpu >= 0.9 * cpu
        ),
    }
    if not options.no_kill:
        watch([*predict, resumed], kill_at=resumed / "masks" / f"{options.photos // 1000:03}")
        findings["no table after the kill"] = not (resumed / "predictions.csv").exists()
        watch([*predict, resumed])
        findings["every file the same after resuming"] = digests(resumed) == digests(whole)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Caltech-101")
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--model", choices=["small", "default"], default="small")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--no-kill", action="store_true", help="needed below 1,000 photos")
    with TemporaryDirectory() as folder:
        findings = measure(parser.parse_args(), Path(folder))
    print_table(
        ["finding", "met"], [[text, "yes" if ok else "NO"] for text, ok in findings.items()]
    )
    sys.exit(not all(findings.values()))


if __name__ == "__main__":
    main()
