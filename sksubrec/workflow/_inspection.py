"""One pass over a dataset's images and masks, shared by `check`, `train` and `evaluate`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sksubrec._core.images import (
    FORMAT_1_OPTIONS,
    PhotoReader,
    compute_pixel_digest,
    read_orientation,
)
from sksubrec._core.masks import (
    check_mask_polarity,
    decode_mask,
    looks_inverted,
    measure_border_coverage,
    read_mask,
)
from sksubrec._core.parallel import progress_bar
from sksubrec._core.sample import Sample, photo_name
from sksubrec._core.stream import stream
from sksubrec.datasets._classes import Objects
from sksubrec.workflow._signatures import SIGNATURE_SIZE, Signatures, compute_signature
from sksubrec.workflow._wording import count, listed

# The EXIF orientations from this one on swap height and width.
_FIRST_TRANSPOSING_ORIENTATION = 5


@dataclass(frozen=True)
class MaskSummary:
    """What the checks need of a decoded mask."""

    is_empty: bool
    is_inverted: bool
    border_coverage: float | None


@dataclass(eq=False)
class ImageSummary:
    """What the checks need of a decoded image. `masks` is indexed by class name.

    `ignores_orientation` is True if an annotation has the shape of the stored pixels, and that
    differs from the shape of the EXIF-oriented image.
    """

    name: str
    digest: str
    shape: tuple[int, int]
    orientation: int
    masks: dict[str, MaskSummary] = field(default_factory=dict)
    mask_error: Exception | None = None
    ignores_orientation: bool = False


@dataclass(frozen=True, eq=False)
class Inspection:
    """The result of `inspect_images`.

    Attributes
    ----------
    images : dict of int to ImageSummary
        The usable images, by index in the dataset, in ascending order.
    signatures : ndarray of shape (len(images), SIGNATURE_SIZE)
        Their signatures, in the same order.
    errors : dict of int to Exception
        The other images, and why each cannot be used.
    """

    images: dict[int, ImageSummary]
    signatures: Signatures
    errors: dict[int, Exception]

    @property
    def digests(self) -> list[str]:
        """The pixel digests of the usable images."""
        return [image.digest for image in self.images.values()]

    @property
    def names(self) -> list[str]:
        """The names of the usable images."""
        return [image.name for image in self.images.values()]


def inspect_images(
    samples: Sequence[Sample],
    objects: Sequence[Objects],
    n_jobs: int | None,
    verbose: bool | None,
    indices: Sequence[int] | None = None,
) -> Inspection:
    """Decode the images at `indices`, by default all, and their masks, once each."""
    indices = range(len(samples)) if indices is None else indices
    tasks = (
        (samples[index].image, objects[index], photo_name(samples[index], index))
        for index in indices
    )
    images, errors = {}, {}
    signatures = np.empty((len(indices), SIGNATURE_SIZE), np.uint8)
    with progress_bar("Reading", len(indices), verbose) as bar:
        results = stream(_inspect_image, tasks, n_jobs, promptly=True)
        for position, (index, result) in enumerate(zip(indices, results, strict=True)):
            bar.update()
            if isinstance(result, Exception):
                errors[index] = result
            else:
                images[index], signatures[position] = result
    errors |= {index: image.mask_error for index, image in images.items() if image.mask_error}
    errors |= _find_orientation_errors(images)
    errors |= _find_polarity_errors({i: image for i, image in images.items() if i not in errors})
    if errors:
        signatures = signatures[[index not in errors for index in indices]]
    usable = {index: image for index, image in images.items() if index not in errors}
    return Inspection(usable, signatures, errors)


def _inspect_image(task: tuple[Any, Objects, str]) -> tuple[ImageSummary, Signatures]:
    image, objects, name = task
    decoded = PhotoReader(image, name).read(None, FORMAT_1_OPTIONS)
    digest = compute_pixel_digest(decoded.pixels)
    summary = ImageSummary(name, digest, decoded.shape, read_orientation(image))
    for class_name, source in objects.items():
        try:
            mask = read_mask(Sample(image, source), decoded.shape, name=name)
        except (OSError, ValueError) as error:
            summary.mask_error = error
            summary.ignores_orientation = (
                summary.orientation >= _FIRST_TRANSPOSING_ORIENTATION
                and _get_annotated_shape(source) == decoded.shape[::-1] != decoded.shape
            )
            break
        if mask is not None:
            summary.masks[class_name] = MaskSummary(
                not mask.object.any(),
                looks_inverted(source, mask),
                measure_border_coverage(source, mask),
            )
    return summary, compute_signature(decoded.pixels)


def _get_annotated_shape(source: Any) -> tuple[int, ...] | None:
    """Return the shape that an annotation states, or that of a mask file, if there is one."""
    if hasattr(source, "canvas"):
        return source.canvas.stated_shape
    with suppress(OSError, ValueError):
        return decode_mask(source).object.shape
    return None


def _find_orientation_errors(images: dict[int, ImageSummary]) -> dict[int, Exception]:
    """Return errors for the masks that fit their image although the annotator ignored EXIF."""
    evidence = next((index for index, image in images.items() if image.ignores_orientation), None)
    affected = {
        index: image
        for index, image in images.items()
        if image.orientation != 1
        and image.mask_error is None
        and not all(mask.is_empty for mask in image.masks.values())
    }
    if evidence is None or not affected:
        return {}
    errors: dict[int, Exception] = {
        index: ValueError(
            f"{image.name} has EXIF orientation {image.orientation}, which the annotator ignored "
            f"in {images[evidence].name}, so its masks are probably flipped or rotated. Annotate "
            "the EXIF-oriented image, or remove its orientation tag."
        )
        for index, image in affected.items()
    }
    # `train` raises only this error, whose correction would hide the others.
    errors[evidence] = ValueError(
        f"{images[evidence].mask_error} The annotator ignored the EXIF orientation, which also "
        f"affects {count(len(affected), 'other image')}: "
        f"{listed([image.name for image in affected.values()])}."
    )
    return errors


def _find_polarity_errors(images: dict[int, ImageSummary]) -> dict[int, Exception]:
    """Return errors for the masks because of which ``fit`` would raise."""
    masks = [
        (index, class_name, mask)
        for index, image in images.items()
        for class_name, mask in image.masks.items()
    ]
    is_majority_inverted = _fails_polarity_check(mask for *_, mask in masks if not mask.is_inverted)
    return {
        index: ValueError(
            f"The mask of {class_name!r} in {images[index].name} looks inverted: the object covers "
            "the image border rather than the interior. Invert it, or pass --mask-values 0 "
            "(mask_values=[0]) if all objects are black. If it is correct, pass --mask-values "
            "nonzero (mask_values='nonzero')."
        )
        for index, class_name, mask in masks
        if mask.is_inverted or (is_majority_inverted and _fails_polarity_check([mask]))
    }


def _fails_polarity_check(masks: Iterable[MaskSummary]) -> bool:
    coverages = [mask.border_coverage for mask in masks]
    try:
        check_mask_polarity([""] * len(coverages), coverages)
    except ValueError:
        return True
    return False
