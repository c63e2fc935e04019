"""What the displays share: a grid of axes, and a photo with masks on one of them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.drawing import FOUND_COLOUR, draw_masks
from sksubrec._core.masks import Mask, read_mask
from sksubrec._core.records import Record, as_records
from sksubrec._core.sample import Sample
from sksubrec._inference import Predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A panel is a few inches wide, so a larger photo would only cost memory.
MAX_SIDE = 600
_INCHES = 2.4
_COLOURS = (FOUND_COLOUR, (255, 90, 200), (0, 230, 160), (255, 130, 0), (255, 255, 255))


def pyplot() -> ModuleType:
    """matplotlib's pyplot, which is imported only when something is drawn."""
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "sksubrec.plot needs matplotlib. Run pip install matplotlib.", name="matplotlib"
        ) from error
    return matplotlib.pyplot


def make_panels(ax: Any, n_panels: int, n_columns: int, height: float = 1.0) -> NDArray[np.object_]:
    """A flat array of axes: `ax` if it has one for each panel, or else those of a new figure."""
    if ax is not None:
        axes = np.ravel(np.asarray(ax, dtype=object))
        if len(axes) != n_panels:
            raise ValueError(f"ax must hold {n_panels} axes, one for each panel; got {len(axes)}.")
        return axes
    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    size = _INCHES * n_columns, _INCHES * height * n_rows
    _, grid = pyplot().subplots(
        n_rows, n_columns, figsize=size, squeeze=False, layout="constrained"
    )
    for spare in grid.flat[n_panels:]:
        spare.remove()
    return np.ravel(grid)[:n_panels]


def show(ax: Axes, picture: NDArray, title: str, **style: Any) -> Any:
    """Draw a picture with no ticks, under a title that stays text."""
    ax.set_axis_off()
    # Without a height, matplotlib finds one by laying out all the hidden ticks, at each draw.
    ax.set_title(title, fontsize="medium", parse_math=False, y=1)
    return ax.imshow(picture, **style)


def show_masked(ax: Axes, photo: NDArray[np.uint8], masks: list[NDArray], title: str) -> None:
    """Draw a photo with its `masks`, which may have another size, each in a colour of its own."""
    show(ax, draw_masks(photo, list(zip(masks, cycle(_COLOURS)))), title)


def read_displayed_pixels(record: Record, model: Any = None) -> NDArray[np.uint8]:
    """Return a record's image at display size, on the intensity scale of `model` if it is given."""
    options = None if model is None else Predictor.from_model(model).decoding_options
    return replace(record, decoding=options).read(MAX_SIDE).pixels


def transform_until(model: Any, image: Any, result: str) -> tuple[Any, Record]:
    """Return the step of a fitted model that adds `result`, and the image's record after it."""
    for step, records, _ in Predictor.from_model(model).iterate_transforms(as_records([image])):
        if result in records[0].results:
            return step, records[0]
    raise ValueError(f"No step of this model gives {result}. Those of make_recognizer() do.")


def true_mask(record: Record, shape: tuple[int, int]) -> Mask | None:
    """The mask that came with a photo of this shape; of several classes' masks, their union."""
    given = record.sample.mask
    if not isinstance(given, Mapping):
        return read_mask(record.sample, shape, name=record.name)
    samples = (Sample(record.sample.image, each) for each in given.values())
    masks = [mask.object for each in samples if (mask := read_mask(each, shape, name=record.name))]
    return Mask(np.any(masks, axis=0)) if masks else None
