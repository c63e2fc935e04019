"""A contact sheet of photos with their cut-outs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_MARGIN = 8
_CAPTION_HEIGHT = 22


def draw_sheet(
    photos: Sequence[NDArray[np.uint8]],
    masks: Sequence[NDArray[np.bool_]],
    captions: Sequence[str],
    n_columns: int,
) -> Image.Image:
    """Set each RGB photo above its cut-out and its caption."""
    height, width = (max(mask.shape[axis] for mask in masks) for axis in (0, 1))
    across, down = width + _MARGIN, 2 * height + _CAPTION_HEIGHT + 2 * _MARGIN
    n_rows = -(-len(photos) // n_columns)
    sheet = Image.new("RGB", (n_columns * across + _MARGIN, n_rows * down + _MARGIN), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for index, (photo, mask, caption) in enumerate(zip(photos, masks, captions, strict=True)):
        left, top = _MARGIN + index % n_columns * across, _MARGIN + index // n_columns * down
        cut_out = photo.copy()
        cut_out[~mask] = 238
        sheet.paste(Image.fromarray(photo), (left, top))
        sheet.paste(Image.fromarray(cut_out), (left, top + height))
        pen.text((left + width / 2, top + 2 * height + 4), caption, "black", font, anchor="ma")
    return sheet
