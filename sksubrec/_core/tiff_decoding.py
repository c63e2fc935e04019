"""Page selection in TIFF files, and the decoding of the pages that Pillow cannot read exactly."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from sksubrec._core.pillow_decoding import make_header, open_tiff_page
from sksubrec._core.raster import (
    Header,
    Raster,
    UnsupportedImageError,
    make_raster,
    parse_orientation,
)

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_CANON_RAW_SIGNATURE = b"CR\x02\0"
_RAW_PHOTOMETRICS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_CHANNEL_COUNTS: dict[int, tuple[int, ...]] = {
    PHOTOMETRIC.MINISWHITE: (1, 2),
    PHOTOMETRIC.MINISBLACK: (1, 2),
    PHOTOMETRIC.RGB: (3, 4),
}


def read_tiff_header(file: BinaryIO, name: str) -> Header:
    """Read the header of the one full-resolution image in a TIFF file."""
    is_canon_raw = file.read(12)[8:] == _CANON_RAW_SIGNATURE
    file.seek(0)
    pages = [page.aspage() for page in tifffile.TiffFile(file).pages]
    subpages = [subpage.aspage() for page in pages for subpage in page.pages or ()]
    if is_canon_raw or any(page.photometric in _RAW_PHOTOMETRICS for page in pages + subpages):
        raise UnsupportedImageError(
            f"{name} contains raw sensor data, which is not supported. Export it from a raw "
            "converter as TIFF, PNG or JPEG."
        )
    page = _select_page(pages, subpages, name)
    is_premultiplied_gray = page.samplesperpixel == 2 and _is_premultiplied(page)
    if page.is_subifd or np.max(page.bitspersample) > 8 or is_premultiplied_gray:
        header = _make_page_header(page, name)
    else:
        try:
            header = make_header(open_tiff_page(file, pages.index(page)))
        except SyntaxError as error:
            raise _make_layout_error(page, name) from error
    if ExifTags.Base.Orientation in page.tags:
        return header
    # DNG and TIFF/EP store the orientation with the preview only.
    return replace(header, orientation=_get_orientation(pages[0]), is_oriented=False)


def _select_page(
    pages: list[tifffile.TiffPage], subpages: list[tifffile.TiffPage], name: str
) -> tifffile.TiffPage:
    full_pages = [page for page in pages if not page.is_reduced]
    full_pages = full_pages or [page for page in subpages if not page.is_reduced]
    if len(full_pages) == 1:
        return full_pages[0]
    if full_pages:
        # Pages may be slices, channels or other images, so the first does not represent the file.
        raise UnsupportedImageError(
            f"{name} is a TIFF of {len(full_pages)} pages. Save the required page as its own file."
        )
    # A level extracted from a pyramid keeps its reduced-resolution flag.
    if len(pages + subpages) == 1 and not pages[0].is_dng:
        return pages[0]
    raise UnsupportedImageError(
        f"{name} is a TIFF that contains only reduced-resolution previews. Export the full image."
    )


def _make_page_header(page: tifffile.TiffPage, name: str) -> Header:
    is_jpeg = page.compression == COMPRESSION.JPEG
    # tifffile decodes JPEG-compressed YCbCr to RGB.
    is_ycbcr_jpeg = is_jpeg and page.photometric == PHOTOMETRIC.YCBCR
    channel_counts = _CHANNEL_COUNTS.get(PHOTOMETRIC.RGB if is_ycbcr_jpeg else page.photometric, ())
    is_real = page.dtype is not None and page.dtype.kind in "buif"
    if page.samplesperpixel not in channel_counts or page.imagedepth > 1 or not is_real:
        raise _make_layout_error(page, name)

    def load(*_: object) -> Raster:
        # The axes are (planes, depth, rows, columns, interleaved samples).
        values = page.asarray(squeeze=False, maxworkers=1)
        values = np.moveaxis(values, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        if page.extrasamples == (EXTRASAMPLE.UNSPECIFIED,):
            values = values[..., :-1]  # Such as infrared, which is not transparency.
        return make_raster(
            values,
            lossy=is_jpeg,
            min_is_white=page.photometric == PHOTOMETRIC.MINISWHITE,
            writer=f"{page.software} {page.description}",
            premultiplied=_is_premultiplied(page),
            color_profile=page.iccprofile if isinstance(page.iccprofile, bytes) else None,
        )

    return Header(
        (page.imagelength, page.imagewidth),
        load,
        _get_orientation(page),
        is_high_bit_depth=bool(np.max(page.bitspersample) > 8),
    )


def _is_premultiplied(page: tifffile.TiffPage) -> bool:
    return page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,)


def _get_orientation(page: tifffile.TiffPage) -> int:
    return parse_orientation(page.tags.valueof(ExifTags.Base.Orientation))


def _make_layout_error(page: tifffile.TiffPage, name: str) -> UnsupportedImageError:
    photometric, codec = (getattr(tag, "name", tag) for tag in (page.photometric, page.compression))
    return UnsupportedImageError(
        f"{name} is a TIFF whose layout or compression is not supported: {page.samplesperpixel} "
        f"channels as {photometric}, {page.bitspersample} bits, compression {codec}. Save it as "
        "plain gray or RGB, uncompressed."
    )
