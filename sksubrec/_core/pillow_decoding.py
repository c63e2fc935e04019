"""Headers and values of PIL images, and of the files that Pillow opens."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from sksubrec._core.arrays import row_blocks
from sksubrec._core.color_profiles import get_srgb_transform
from sksubrec._core.raster import Header, Raster, Shape, make_raster, parse_orientation

_LOSSY_FORMATS = {"JPEG", "MPO", "AVIF", "HEIF"}
_FAX_COMPRESSIONS = {"tiff_ccitt", "group3", "group4"}
_STRIP_PIXELS = 2**16
_PNG_SIGNATURE_LENGTH = 8
_PNG_BIT_DEPTH_OFFSET = 24
_PNG_METADATA_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")


class _TiffWithoutXmp(TiffImagePlugin.TiffImageFile):
    """Pillow orients a TIFF while it loads it, by XMP too unless `getexif` hides that."""

    def getexif(self) -> Image.Exif:
        exif = super().getexif()
        if ExifTags.Base.Orientation not in self.tag_v2:
            exif.pop(ExifTags.Base.Orientation, None)
        return exif


def open_tiff_page(file: BinaryIO, page_index: int) -> Image.Image:
    """Open one page of a TIFF. Raise `SyntaxError` if Pillow does not support its layout."""
    file.seek(0)
    image = _TiffWithoutXmp(file)
    image.seek(page_index)
    return image


def read_file_header(file: BinaryIO) -> Header:
    """Read the header of a file in any format but TIFF."""
    start = file.read(_PNG_BIT_DEPTH_OFFSET + 1)
    try:
        image = Image.open(file)
    except UnidentifiedImageError:
        if start[4:8] != b"ftyp":
            raise
        # Imported on demand, in any process, and not registered in the caller's Pillow.
        from pillow_heif import HeifImageFile

        file.seek(0)
        image = HeifImageFile(file)
    if image.format == "PNG":
        image.info.update(_read_png_metadata(file))
    header = make_header(image, draft=image.format in ("JPEG", "MPO"))
    if image.format == "PNG" and start[_PNG_BIT_DEPTH_OFFSET] == 16:
        return replace(
            header, load=lambda *_: _load_16_bit_png(file, image), is_high_bit_depth=True
        )
    if image.format == "WEBP":
        return replace(header, load=lambda *_: _load_webp(file, image))
    return header


def read_image_header(image: Image.Image) -> Header:
    """Read the header of the caller's PIL image."""
    if image.format == "PNG":
        image.load()  # Pillow reads the metadata that follows the pixels only then.
    elif isinstance(image, TiffImagePlugin.TiffImageFile) and _has_pending_xmp(image):
        image = open_tiff_page(image.fp, image.tell())  # type: ignore[arg-type]
    return make_header(image)


def _has_pending_xmp(image: TiffImagePlugin.TiffImageFile) -> bool:
    return "xmp" in image.info and bool(getattr(image, "tile", None)) and image.fp is not None


def make_header(image: Image.Image, *, draft: bool = False) -> Header:
    """Return the header of `image`. With `draft`, it may be decoded at a reduced size."""

    def load(min_shape: Shape, apply_cmyk_profile: bool) -> Raster:
        if draft:
            image.draft(None, (min_shape[1], min_shape[0]))
        return _load_image(image, apply_cmyk_profile)

    is_tiff = image.format == "TIFF"
    tags = getattr(image, "tag_v2", {}) if is_tiff else _parse_exif(image.info)
    return Header(
        (image.height, image.width),
        load,
        parse_orientation(tags.get(ExifTags.Base.Orientation)),
        is_oriented=is_tiff,
        is_high_bit_depth=image.mode.startswith(("I", "F")) and image.format != "HEIF",
    )


def _parse_exif(info: dict[Any, Any]) -> dict[int, Any]:
    """Return the EXIF orientation tag alone, since ``Image.getexif`` falls back to XMP."""
    exif, tag = Image.Exif(), ExifTags.Base.Orientation
    with suppress(Exception):  # Malformed EXIF raises many types, and viewers ignore it.
        hex_lines = info.get("Raw profile type exif", "").split("\n")[3:]  # From ImageMagick.
        exif.load(info.get("exif") or bytes.fromhex("".join(hex_lines)))
        return {tag: exif.get(tag)}
    return {}


def _read_png_metadata(file: BinaryIO) -> dict[Any, Any]:
    """Read the EXIF and text chunks of a PNG, seeking past its pixel data."""
    file.seek(_PNG_SIGNATURE_LENGTH)
    stream = PngImagePlugin.PngStream(file)
    with suppress(Exception):  # A truncated or damaged file is reported when it is decoded.
        while (chunk := stream.read())[0] != b"IEND":
            chunk_type, offset, length = chunk
            if chunk_type in _PNG_METADATA_CHUNKS:
                stream.call(chunk_type, offset, length)
            file.seek(offset + length + 4, os.SEEK_SET)
    return stream.im_info


def _load_16_bit_png(file: BinaryIO, image: Image.Image) -> Raster:
    file.seek(0)
    return make_raster(imagecodecs.png_decode(file.read()), color_profile=_get_profile(image))


def _load_webp(file: BinaryIO, image: Image.Image) -> Raster:
    raster = _load_image(image, apply_cmyk_profile=False)
    file.seek(0)
    return replace(raster, lossy=b"VP8L" not in file.read())  # The chunk of lossless data.


def _get_profile(image: Image.Image) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and profile else None


def _load_image(image: Image.Image, apply_cmyk_profile: bool) -> Raster:
    image.load()
    profile, tags = _get_profile(image), getattr(image, "tag_v2", {})
    if image.mode == "P":
        # Converting a strip of every index applies the palette and any kind of transparency.
        strip = image.crop((0, 0, 256, 1))
        strip.frombytes(bytes(range(256)))
        return make_raster(
            image,
            palette=np.asarray(strip.convert("RGBA"))[0],
            palette_size=len(image.getpalette() or ()) // 3,
            file_format=image.format,
            color_profile=profile,
        )
    min_is_white = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    if image.mode == "CMYK" and apply_cmyk_profile:
        values, profile = _copy_values(image, "RGB", profile), None
    elif image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if image.format == "HEIF":  # Gray 10-bit values, shifted to 16. Color ones have 8 bits.
            values = (values >> 8).astype(np.uint8)
    else:
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        values = _copy_values(image, mode + "A" * image.has_transparency_data)
        if min_is_white:  # Pillow inverts values of up to 8 bits.
            np.invert(values[..., 0], out=values[..., 0])
    return make_raster(
        values,
        lossy=image.format in _LOSSY_FORMATS or image.info.get("compression") == "jpeg",
        bilevel=image.mode == "1",
        min_is_white=min_is_white,
        writer=f"{tags.get(ExifTags.Base.Software)} {tags.get(ExifTags.Base.ImageDescription)}",
        fax_compressed=image.info.get("compression") in _FAX_COMPRESSIONS,
        color_profile=profile,
    )


def _copy_values(image: Image.Image, mode: str, profile: bytes | None = None) -> NDArray[np.uint8]:
    """Convert strip by strip: Pillow's own export makes two more copies and is half as fast."""
    transform = get_srgb_transform(profile, image.mode)
    values = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in row_blocks(values, _STRIP_PIXELS):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        if transform is not None:
            strip = transform.apply(strip)
        values[rows] = np.atleast_3d(
            np.asarray(strip if strip.mode == mode else strip.convert(mode))
        )
    return values
