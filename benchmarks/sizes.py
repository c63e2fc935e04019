"""What one photo of Caltech-101 takes in memory and in the cache, with the default settings."""

import argparse
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from _protocol import print_table, split_caltech

from sksubrec import MaskPooler, PretrainedEncoder, make_recognizer

N_PHOTOS = 50


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Caltech-101")
    split = split_caltech(parser.parse_args().data, 5, seed=1, n_test=1)
    photos = split.test[:N_PHOTOS]
    model = make_recognizer()[:-1].fit(split.train[:N_PHOTOS], split.train_labels[:N_PHOTOS])
    with TemporaryDirectory() as folder:
        for name, step in model.steps:
            step.set_params(memory=Path(folder, name))
        records = model.transform(photos)
        cached = {name: bytes_in(Path(folder, name)) / len(photos) for name, _ in model.steps}

    tokens = PretrainedEncoder().fit_transform(photos)
    sizes = {
        "record": np.mean([len(pickle.dumps(record)) for record in records]),
        "pooled vector, for one segment": MaskPooler("mask").fit_transform(records)[0].nbytes,
        "pooled vector, as a whole": MaskPooler("photo").fit_transform(records)[0].nbytes,
        "tokens from DINOv2": np.mean([len(pickle.dumps(record.encoding)) for record in tokens]),
        "cache entries, once": cached.pop("propose"),
        "cache entries, for each fold": sum(cached.values()),
    }
    print_table(["a photo's", "kB"], [[name, f"{size / 1e3:.0f}"] for name, size in sizes.items()])


if __name__ == "__main__":
    main()
