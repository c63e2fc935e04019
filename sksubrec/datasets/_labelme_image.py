"""Image files that LabelMe displays as this package decodes them.

LabelMe opens a file with Pillow, applies the EXIF orientation of some formats, and passes it to Qt
as JPEG or PNG. Which modes and orientation tags it handles depends on its version.
"""

import warnings
from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image

from sksubrec._core.decoding import PathLike, decode, open_header
from sksubrec._core.images import read_export_pixels
from sksubrec._core.intensity import DecodingOptions
from sksubrec._core.raster import Raster, parse_orientation, split_alpha
from sksubrec.datasets._files import get_suffix

_OPAQUE_MODES = ("1", "L", "P", "RGB")
# Pillow's formats and modes that all versions of LabelMe open, by file extension.
_SUPPORTED_FORMATS = {
    ".jpg": (("JPEG", "MPO"), ("L", "RGB")),
    ".jpeg": (("JPEG", "MPO"), ("L", "RGB")),
    ".png": (("PNG",), (*_OPAQUE_MODES, "LA", "RGBA")),
    ".bmp": (("BMP",), _OPAQUE_MODES),
    ".gif": (("GIF",), _OPAQUE_MODES),
    ".tif": (("TIFF",), _OPAQUE_MODES),
    ".tiff": (("TIFF",), _OPAQUE_MODES),
    ".webp": (("WEBP",), _OPAQUE_MODES),
}


def is_labelme_compatible(path: PathLike, name: str) -> bool:
    """Return whether LabelMe displays the file as it is decoded here, from its header alone."""
    formats, modes = _SUPPORTED_FORMATS.get(get_suffix(path), ((), ()))
    with open_header(path, name) as header:
        if header.is_high_bit_depth:
            return False
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.format not in formats or image.mode not in modes:
                return False
            # This includes XMP, as in LabelMe. The PNG override would decode the pixels.
            exif = Image.Image.getexif(image)
            orientation = parse_orientation(exif.get(ExifTags.Base.Orientation))
            is_preview = exif.get(ExifTags.Base.NewSubfileType, 0) & tifffile.FILETYPE.REDUCEDIMAGE
            # LabelMe parses these too, so it fails if they are malformed.
            for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
                exif.get_ifd(directory)
    except Exception:  # Pillow's plugins and its EXIF parser share no base class.
        return False
    is_oriented = orientation == header.orientation and (orientation == 1 or "JPEG" in formats)
    return is_oriented and not is_preview


def convert_for_labelme(path: PathLike, options: DecodingOptions, name: str) -> tuple[str, bytes]:
    """Return the extension and the content of an EXIF-oriented file that LabelMe shows in 8 bits.

    An image of more than 8 bits becomes a TIFF whose first page is an 8-bit preview at full size.
    LabelMe displays that page and training reads the second, which has the original values. A model
    trained on 8-bit copies would not know the intensity scale of the original images.
    """
    pixels, profile = read_export_pixels(path, options, name)
    with open_header(path, name) as header:
        is_high_bit_depth = header.is_high_bit_depth
    if not is_high_bit_depth:
        return ".png", encode_png(pixels, profile)
    raster = decode(path, name)
    page_options: dict[str, Any] = {"compression": "zlib", "metadata": None, "maxworkers": 1}
    with tifffile.TiffWriter(file := BytesIO()) as tiff:
        preview_type = tifffile.FILETYPE.REDUCEDIMAGE
        tiff.write(
            pixels, photometric="rgb", subfiletype=preview_type, iccprofile=profile, **page_options
        )
        values = raster.values[..., 0] if raster.values.shape[2] == 1 else raster.values
        tiff.write(values, **_get_tiff_layout(raster), **page_options)
    return ".tif", file.getvalue()


def _get_tiff_layout(raster: Raster) -> dict[str, Any]:
    """Return the arguments of `TiffWriter.write` with which `raster` is decoded unchanged."""
    color, alpha = split_alpha(raster.values)
    gray_photometric = "miniswhite" if raster.min_is_white else "minisblack"
    alpha_type = "assocalpha" if raster.premultiplied else "unassalpha"
    return {
        "photometric": "rgb" if color.shape[2] == 3 else gray_photometric,
        "extrasamples": None if alpha is None else [alpha_type],
        "planarconfig": "contig" if raster.values.shape[2] > 1 else None,
        "iccprofile": raster.color_profile,
    }


def encode_png(pixels: NDArray[np.uint8 | np.bool_], color_profile: bytes | None = None) -> bytes:
    """Return the content of a PNG file."""
    # Higher levels take several times as long, and save a tenth of the size.
    Image.fromarray(pixels).save(
        file := BytesIO(), "PNG", compress_level=2, icc_profile=color_profile
    )
    return file.getvalue()
