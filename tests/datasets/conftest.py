import numpy as np
import pytest
from PIL import Image
from scipy import ndimage


@pytest.fixture
def blank_photo(tmp_path):
    """Write a photo of 40 rows and 60 columns below `tmp_path`."""

    def write(name, shape=(40, 60), colour="grey"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", shape[::-1], colour).save(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture(params=["two blobs and a ring", "island", "frame", "pixel", *range(4)])
def odd_mask(request):
    """Masks of 40 x 60 that one polygon cannot draw."""
    rows, columns = np.indices((40, 60))
    radius = np.hypot(rows - 20, columns - 38)
    ring = (radius > 9) & (radius < 16)
    if request.param == "two blobs and a ring":
        return ring | (np.hypot(rows - 9, columns - 8) < 6) | ((rows > 28) & (columns < 12))
    if isinstance(request.param, int):
        noise = np.random.default_rng(request.param).normal(size=(40, 60))
        return ndimage.gaussian_filter(noise, 2.5) > 0
    named = {"island": ring | (radius < 4), "frame": radius >= 0, "pixel": radius == 0}
    return named[request.param]


@pytest.fixture
def write_files(tmp_path):
    """Write 12 x 16 images below `tmp_path`: noise, or a mask if the name starts with "@".

    A name without an image extension gives a text file. Return the paths.
    """
    rng = np.random.default_rng(0)
    mask = np.pad(np.full((6, 8), 255, np.uint8), [(3, 3), (4, 4)])

    def write(*names):
        paths = [tmp_path / name.removeprefix("@") for name in names]
        for name, path in zip(names, paths, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix.lower() not in (".jpg", ".png", ".tif"):
                path.write_text("text")
            elif name.startswith("@"):
                Image.fromarray(mask).save(path)
            else:
                Image.fromarray(rng.integers(256, size=(12, 16, 3), dtype=np.uint8)).save(path)
        return paths

    return write
