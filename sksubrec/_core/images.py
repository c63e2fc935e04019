"""Images as EXIF-oriented 8-bit RGB pixels, at their own size or a working size."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec._core.arrays import row_blocks
from sksubrec._core.cache import digest
from sksubrec._core.color_profiles import convert_to_srgb, is_rgb_profile
from sksubrec._core.decoding import Picture, decode, is_path, name_of, open_file, open_header
from sksubrec._core.intensity import BLOCK_PIXELS, DecodingOptions, scale_to_uint8
from sksubrec._core.raster import Raster
from sksubrec._core.sample import Sample

# For calls without a model, in which 12-bit data must not be nearly black.
PER_IMAGE_OPTIONS = DecodingOptions()
FORMAT_1_OPTIONS = DecodingOptions(apply_color_profile=False)
_FIXED_SCALE_OPTIONS = DecodingOptions(white_level="dtype")

_MIN_LONG_SIDE = 128
_MIN_SHORT_SIDE = 32


@dataclass(frozen=True, eq=False)
class Photo:
    """A decoded photo.

    Attributes
    ----------
    pixels : ndarray of shape (rows, columns, 3), dtype uint8
        Upright RGB in C order.
    shape : tuple of int
        Height and width of the upright photo itself, whatever the size of `pixels`.
    """

    pixels: NDArray[np.uint8]
    shape: tuple[int, int]


def working_shape(shape: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    """The (rows, columns) at which a photo of `shape` is processed.

    The long side is brought to between ``min(128, max_side)`` and `max_side`. The short side
    keeps the proportion but is stretched to at least 32, so that a strip still holds patches.
    With ``max_side=None`` the shape is kept.
    """
    if max_side is None:
        return shape
    if max_side < 1:
        raise ValueError(f"max_side must be positive or None, got {max_side}.")
    scale = min(max(*shape, _MIN_LONG_SIDE), max_side) / max(shape)
    rows, columns = (max(round(side * scale), _MIN_SHORT_SIDE) for side in shape)
    return rows, columns


def read_photo(
    image: Picture | Sample,
    max_side: int | None = None,
    *,
    name: str | None = None,
    options: DecodingOptions = _FIXED_SCALE_OPTIONS,
) -> Photo:
    """Decode an image.

    Parameters
    ----------
    image : path, ndarray, PIL image or Sample
        It is left unchanged.
    max_side : int, default=None
        Resize to ``working_shape(shape, max_side)``. By default the pixels are full size.
    name : str, default=None
        What errors call the image. By default, its path.
    options : DecodingOptions, optional
        Those of a fitted model, or `PER_IMAGE_OPTIONS`. By default, white is 65535 in 16-bit
        images, and color profiles are applied.

    Returns
    -------
    Photo
        It shares no memory with the input.
    """
    photo = PhotoReader(image, name).read(max_side, options)
    return Photo(photo.pixels.copy(), photo.shape)


@dataclass(frozen=True, eq=False)
class _ScaledImage:
    """8-bit pixels of one or three channels, before resizing and color conversion."""

    pixels: NDArray[np.uint8]
    shape: tuple[int, int]
    color_profile: bytes | None


class PhotoReader:
    """Reads one image at several sizes, with as few decodings as possible.

    The pixels that it returns are shared, perhaps with the input, and must not be modified.
    """

    def __init__(self, image: Picture | Sample, name: str | None = None) -> None:
        self._picture, self._name = _named(image, name)
        self._full_size_images: dict[DecodingOptions, _ScaledImage] = {}
        self._results: dict[tuple[int | None, DecodingOptions], Photo] = {}

    def read(
        self, max_side: int | None = None, options: DecodingOptions = PER_IMAGE_OPTIONS
    ) -> Photo:
        """Return the image at ``working_shape(shape, max_side)``."""
        if (max_side, options) not in self._results:
            image = self._full_size_images.get(options) if max_side is None else None
            image = image or _decode_scaled(self._picture, self._name, max_side, options)
            # Only a JPEG file is decoded at less than its size.
            if image.pixels.shape[:2] == image.shape:
                self._full_size_images[options] = image
            pixels = _resize_pixels(image.pixels, working_shape(image.shape, max_side))
            if options.apply_color_profile:
                pixels = convert_to_srgb(pixels, image.color_profile)
            self._results[max_side, options] = Photo(_expand_to_rgb(pixels), image.shape)
        return self._results[max_side, options]


def _decode_scaled(
    picture: Picture, name: str, max_side: int | None, options: DecodingOptions
) -> _ScaledImage:
    raster = decode(
        picture,
        name,
        lambda shape: working_shape(shape, max_side),
        apply_cmyk_profile=options.apply_color_profile,
    )
    return _ScaledImage(scale_to_uint8(raster, options, name), raster.shape, raster.color_profile)


def _resize_pixels(pixels: NDArray[np.uint8], shape: tuple[int, int]) -> NDArray[np.uint8]:
    if pixels.shape[:2] == shape:
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    resized = image.resize(shape[::-1], Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.atleast_3d(np.asarray(resized))


def _expand_to_rgb(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return three channels in C order, without a copy if `pixels` has that layout."""
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def read_export_pixels(
    image: Picture | Sample, options: DecodingOptions, name: str | None = None
) -> tuple[NDArray[np.uint8], bytes | None]:
    """Return the full-size RGB pixels and the ICC profile with which a copy keeps its colors.

    An RGB image keeps its pixels and its profile. CMYK and gray profiles are converted to sRGB,
    whatever ``options.apply_color_profile`` is. The pixels may share memory with an input array.
    """
    scaled = _decode_scaled(*_named(image, name), None, replace(options, apply_color_profile=True))
    if scaled.pixels.shape[2] == 3 and is_rgb_profile(scaled.color_profile):
        return _expand_to_rgb(scaled.pixels), scaled.color_profile
    return _expand_to_rgb(convert_to_srgb(scaled.pixels, scaled.color_profile)), None


def photo_shape(image: Picture | Sample, *, name: str | None = None) -> tuple[int, int]:
    """Return the height and width of the EXIF-oriented image, from its header alone."""
    with open_header(*_named(image, name)) as header:
        return header.orient_shape(header.shape)


def read_orientation(image: Picture | Sample, *, name: str | None = None) -> int:
    """Return the EXIF orientation that decoding applies, or 1, from the header alone."""
    with open_header(*_named(image, name)) as header:
        return header.orientation


def compute_pixel_digest(sample: Picture | Sample) -> str:
    """Return a digest of an image's pixels, independent of its name and file format."""
    # Saved models store these digests, so the options never change. The image is read at full
    # size, since a JPEG file shrinks to other pixels than its lossless copy does.
    return digest(PhotoReader(sample).read(None, FORMAT_1_OPTIONS).pixels)[:32]


def photo_digest(image: Picture | Sample, *, name: str | None = None) -> str:
    """Return a hexadecimal digest of an image's content, independent of its path and dates."""
    picture, name = _named(image, name)
    if is_path(picture):
        with open_file(picture, name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return _hash_raster(decode(picture, name, apply_cmyk_profile=True))


def _hash_raster(raster: Raster) -> str:
    state = hashlib.sha256(f"{raster.values.shape} {raster.values.dtype.str}".encode())
    state.update(digest(raster.palette, raster.min_is_white, raster.color_profile).encode())
    for block in row_blocks(raster.values, BLOCK_PIXELS):
        state.update(raster.values[block].tobytes())
    return state.hexdigest()


def _named(image: Picture | Sample, name: str | None) -> tuple[Picture, str]:
    picture = image.image if isinstance(image, Sample) else image
    return picture, name or name_of(picture, "The photo")
