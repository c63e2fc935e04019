"""Turn a few hundred segmented photos into many varied training pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from sksubrec._core.images import read_photo
from sksubrec._core.masks import LazyMask
from sksubrec._core.sample import Sample
from sksubrec._core.segments import resample

MAX_SIDE = 300


@dataclass
class View:
    """A training picture: 0 in `objects` is background, and `main` numbers the main object."""

    pixels: NDArray
    objects: NDArray
    main: int

    @property
    def weight(self) -> float:
        """Less for a main object that the picture's edge cuts off, as photographers avoid."""
        held = self.objects == self.main
        return 1 / (1 + 15 * float(np.r_[held[0], held[-1], held[:, 0], held[:, -1]].mean()))


def read_objects(instances: Sequence[LazyMask]) -> NDArray:
    """Number each pixel by its object. Void pixels, mostly rims, go to the nearest label."""
    masks = [instance.draw() for instance in instances]
    objects = np.max([mask.object * np.uint8(number) for number, mask in enumerate(masks, 1)], 0)
    if masks[0].void is None:
        return objects
    nearest = ndimage.distance_transform_edt(
        masks[0].void, return_distances=False, return_indices=True
    )
    return objects[tuple(nearest)]


def make_view(image: Image.Image, objects: NDArray, main: int, rng: Generator) -> View:
    """Vary the size, side and colours of a picture."""
    scale = min(MAX_SIDE, max(*image.size, rng.uniform(160, MAX_SIDE))) / max(image.size)
    width, height = (max(32, round(side * scale)) for side in image.size)
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    image = ImageEnhance.Color(image).enhance(rng.uniform(0.6, 1.5) * (rng.random() > 0.1))
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.8, 1.25))
    pixels = np.asarray(image)
    if rng.random() < 0.3:
        pixels = pixels[..., rng.permutation(3)]
    flip = np.s_[:, :: rng.choice([1, -1])]
    objects = resample(objects, pixels.shape[:2])
    return View(np.ascontiguousarray(pixels[flip]), objects[flip].copy(), main)


def mount(image: Image.Image, objects: NDArray, rng: Generator) -> tuple[Image.Image, NDArray]:
    """Put a picture in a plain frame, or turn it so that its corners are blank."""
    color = (int(rng.choice([0, 255, int(rng.integers(256))])),) * 3
    labels = Image.fromarray(objects)
    if rng.random() < 0.4:
        angle, expand = rng.uniform(-45, 45), rng.random() < 0.5
        image = image.rotate(angle, Image.Resampling.BILINEAR, expand, fillcolor=color)
        return image, np.asarray(labels.rotate(angle, expand=expand))
    widths = rng.uniform(0.1, 0.4) ** 2 * min(image.size) * (rng.random(2) < 0.75)
    border = tuple(np.ceil(widths).astype(int).tolist())
    return ImageOps.expand(image, border, color), np.asarray(ImageOps.expand(labels, border))


def random_part(image: Image.Image, rng: Generator) -> Image.Image:
    """A ninth of a picture."""
    left, top = rng.integers(0, np.array(image.size) * 2 // 3).tolist()
    return image.crop((left, top, left + image.width // 3, top + image.height // 3))


def close_up(
    image: Image.Image, objects: NDArray, number: int, others: Sequence[Image.Image], rng: Generator
) -> View:
    """Frame one object as a photographer would: in place, or moved before one of `others`."""
    rows, columns = ndimage.find_objects((objects == number).view(np.uint8))[0]
    height, width = rows.stop - rows.start, columns.stop - columns.start
    margins = rng.uniform(0.05, 0.4) * rng.uniform(0, 1, 4) * (height * width) ** 0.5
    box = np.array([columns.start, rows.start, columns.stop, rows.stop]) + margins * [-1, -1, 1, 1]
    # An object that the photo's edge cuts off looks wrong anywhere else.
    whole = min(rows.start, columns.start, image.height - rows.stop, image.width - columns.stop) > 2
    moved = rng.random() < (0.6 if whole else 0.35)
    plain = moved and rng.random() < 0.4
    if not moved:
        box = np.clip(box, 0, 2 * image.size)
    crop = tuple(box.round().astype(int).tolist())
    image, objects = image.crop(crop), np.asarray(Image.fromarray(objects).crop(crop))
    if moved:
        backdrop, skin = (random_part(others[i], rng) for i in rng.permutation(len(others))[:2])
        if rng.random() < 0.4:
            # A few hundred objects are soon learned by heart. Their shapes can wear other looks.
            image = skin.resize(image.size)
        if plain:
            shade = rng.choice([255, 0, rng.uniform(0, 255)], p=[0.4, 0.1, 0.5])
            corners = shade + rng.normal(0, 30, 3) * rng.random() + rng.normal(0, 12, (2, 2, 1))
            corners = corners if rng.random() < 0.6 else np.full((2, 2, 3), shade)
            backdrop = Image.fromarray(corners.clip(0, 255).astype(np.uint8))
        objects = objects * (objects == number)
        matte = Image.fromarray(objects > 0)
        image = Image.composite(image, backdrop.resize(image.size), matte)
    if not plain and rng.random() < 0.25:
        image, objects = mount(image, objects, rng)
    return make_view(image, objects, number, rng)


def views_of(
    sample: Sample,
    instances: Sequence[LazyMask],
    others: Sequence[Sample],
    n_rounds: int,
    seed: int,
) -> list[View]:
    """The whole photo, and close-ups of its larger objects."""
    rng = np.random.default_rng(seed)
    image, *scenery = (Image.fromarray(read_photo(each).pixels) for each in (sample, *others))
    objects = read_objects(instances)
    y, x = (np.linspace(-1, 1, side) for side in objects.shape)
    central = np.bincount(objects.ravel(), np.exp(-(y[:, None] ** 2) - x**2).ravel())[1:]
    areas = np.bincount(objects.ravel())[1:]
    large = [int(index) + 1 for index in np.argsort(-areas)[:3] if areas[index] > 3000]
    views = []
    for _ in range(n_rounds):
        views.append(make_view(image, objects, int(central.argmax()) + 1, rng))
        views += [close_up(image, objects, number, scenery, rng) for number in large]
    return views
