"""One photo of a batch run: its result, and its files in a staging folder."""

import os
import zlib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.files import writing
from sksubrec._core.images import photo_digest, photo_shape, read_export_pixels
from sksubrec._core.records import Record
from sksubrec._core.sample import Sample
from sksubrec._inference import Predictor, unpack_prediction
from sksubrec.datasets._export import coco_annotation, labelme_text
from sksubrec.datasets._files import CUTOUTS, LABELME, MASKS
from sksubrec.datasets._labelme_image import convert_for_labelme, encode_png, is_labelme_compatible
from sksubrec.workflow._photo_files import Job

# Among an entry's outputs, and in each of its objects, what goes into the COCO file. It is always
# recorded, so that a later run can export an image that it is not given.
COCO = "coco"

# A photo's line in the journal. "files" maps each of its files to a checksum of what was written.
type Entry = dict[str, Any]


@dataclass(frozen=True)
class Rendered:
    """A photo's entry, and where each of its files waits."""

    entry: Entry
    staged: dict[str, str]


@dataclass(frozen=True, eq=False)
class Renderer:
    """A model, as a function from a job to its result, or to the message that says why it has none.

    It runs in the workers, so that a large cut-out is neither sent nor held. They write only into
    `staging`, where one that outlives a killed run can harm nothing.
    """

    predictor: Predictor
    names: list[str]
    # The class that stands for the absence of the only other one, and is not cut out.
    absent: str | None
    # With presence/absence, a subfolder for each class.
    folders: list[str] | None
    min_score: float
    outputs: frozenset[str]
    staging: str

    def __call__(self, job: Job) -> Rendered | str:
        try:
            entry, contents = self._render(job)
        except (OSError, ValueError) as error:
            return str(error)
        except MemoryError:
            return f"{job.given} does not fit in memory. Shrink it, or use fewer jobs."
        # A failure to write is not the photo's, and ends the run.
        staged = {name: os.path.join(self.staging, uuid4().hex) for name in contents}
        for name, content in contents.items():
            with writing(Path(self.staging).parents[1] / name):
                Path(staged[name]).write_bytes(content)
        files = {name: zlib.crc32(content) for name, content in contents.items()}
        return Rendered({**entry, "files": files}, staged)

    def _render(self, job: Job) -> tuple[Entry, dict[str, bytes]]:
        record = Record(Sample(job.path), job.given)
        # Taken first, so that a photo that changes meanwhile is done again by the next run.
        digest = photo_digest(record.sample, name=job.given)
        packed = self.predictor.predict_image(record, self.min_score)
        shape, outputs = photo_shape(record.sample, name=job.given), sorted(self.outputs)
        entry: Entry = {"photo": job.key, "stem": job.stem, "digest": digest, "shape": shape}
        entry |= {"score": float(packed.object_scores.max()), "is_outlier": packed.is_outlier}
        entry |= {"objects": [], "outputs": outputs}
        class_indices = [class_index for _, class_index, _ in packed.objects]
        found = dict(zip(class_indices, unpack_prediction(packed).objects, strict=True))
        if found and self.names[class_indices[0]] == self.absent:
            entry["absence"], found = self.absent, {}

        contents, options = {}, self.predictor.decoding_options
        read_pixels = cache(partial(read_export_pixels, job.path, options, job.given))
        for class_index, each in found.items():
            fields: dict[str, Any] = {"label": self.names[class_index], "score": each.score}
            entry["objects"].append(fields)
            if each.mask is None or each.box is None:
                continue
            name = f"{self.folders[class_index]}/" if self.folders else ""
            name += f"{job.stem}.png"
            fields |= {"box": each.box, "area": int(np.count_nonzero(each.mask))}
            fields |= {"mask": f"{MASKS}/{name}", COCO: coco_annotation(each.mask)}
            contents[f"{MASKS}/{name}"] = encode_png(each.mask)
            if CUTOUTS in self.outputs:
                pixels, profile = read_pixels()
                cutout = _make_cutout(pixels, each.mask, each.box)
                contents[f"{CUTOUTS}/{name}"] = encode_png(cutout, profile)
        if LABELME in self.outputs:
            if is_labelme_compatible(job.path, job.given):
                suffix, image_data = PurePosixPath(job.key).suffix, Path(job.path).read_bytes()
            else:
                suffix, image_data = convert_for_labelme(job.path, options, job.given)
            # LabelMe pairs an image and its annotation by their stem.
            copy = PurePosixPath(LABELME, job.stem + suffix)
            contents[str(copy)] = image_data
            # A file without shapes says that the photo holds nothing, which "unknown" does not.
            if class_indices:
                masks = {self.names[index]: each.mask for index, each in found.items()}
                text = labelme_text(copy.name, shape, masks, predicted=True)
                contents[annotation_of(entry)] = text.encode()
        return entry, contents


def annotation_of(entry: Entry) -> str:
    """The name of a photo's LabelMe file."""
    return f"{LABELME}/{entry['stem']}.json"


def _make_cutout(
    pixels: NDArray[np.uint8], mask: NDArray[np.bool_], box: tuple[int, int, int, int]
) -> NDArray[np.uint8]:
    """The object's box as RGBA. The background is erased, not merely hidden."""
    top, left, bottom, right = box
    inside = mask[top:bottom, left:right]
    rgba = np.dstack([pixels[top:bottom, left:right], np.full(inside.shape, 255, np.uint8)])
    rgba *= inside[..., None]
    return rgba
