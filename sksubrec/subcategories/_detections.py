"""Where each subcategory was found in one photo, and what that makes of its regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats
from sksubrec._core.novelty import NoveltyFeatures
from sksubrec._core.segments import Segments, resample

# A superpixel is in the mask from this share of the highest value in the photo.
_MASK_THRESHOLD = 0.2


@dataclass(frozen=True, eq=False)
class Detections:
    """The best match of every subcategory in one photo.

    Attributes
    ----------
    regions : Segments
        The regions of the photo's tree. ``regions.to_masks()`` draws them. Region 0 is the frame.
    parents : ndarray of shape (n_regions,)
        The region that each lies in, or -1.
    salience : ndarray of shape (n_regions,)
        The expected overlap of each region with the photo's main object, whatever its class.
    posteriors : ndarray of shape (n_subcategories,)
        The photo's row of the encoder's output.
    matches : ndarray of shape (n_subcategories, n_parts)
        The region of each part, or -1, whether or not the subcategory is present. Part 0 is its
        root, which always has a region.
    shares : ndarray of shape (n_subcategories, n_parts)
        How much of the match is owed to each part: its share of what the parts gain above their
        mean in the training photos. A part that matches as well in every photo is owed little.
    """

    regions: Segments
    parents: NDArray[np.int32]
    salience: Floats
    posteriors: Floats
    matches: NDArray[np.int32]
    shares: Floats
    _novelty_features: NoveltyFeatures

    @property
    def present(self) -> NDArray[np.bool_]:
        """Whether each subcategory is more likely present than not."""
        return self.posteriors > 0.5


@dataclass(frozen=True, eq=False)
class Explanation:
    """How much each region of a photo speaks for its class.

    Attributes
    ----------
    label : object
        The class.
    detections : Detections
    evidence : ndarray of shape (n_subcategories,)
        What each subcategory speaks for the class by being present. Not negative.
    """

    label: object
    detections: Detections
    evidence: NDArray[np.float64]

    @property
    def region_relevances(self) -> NDArray[np.float64]:
        """The share of all the evidence that is owed to each region: (n_regions,)."""
        found = self.detections
        matched, owed = found.matches >= 0, self.evidence[:, None] * found.shares
        sums = np.bincount(found.matches[matched], owed[matched], len(found.regions)).astype(float)
        return sums / sums.sum() if sums.any() else sums

    def relevance_map(self, shape: tuple[int, int] | None = None) -> Floats:
        """For each pixel, the summed relevance of the regions that hold it.

        The map has the photo's own height and width, unless `shape` gives others.
        """
        regions = self.detections.regions
        heat = self._heat(self.region_relevances)
        return heat.take(resample(regions.superpixels, shape or regions.photo_shape))

    def select_relevant_regions(self) -> Segments:
        """Return the union of the relevant, salient regions, or the frame if there is none."""
        regions, relevances = self.detections.regions, self.region_relevances
        # The ground can be relevant too, as the hole in it has the object's outline.
        heat = self._heat(relevances * self.detections.salience)
        heat -= heat.min()
        confidence = heat / heat.max() if heat.any() else np.ones_like(heat)
        return regions.with_members(confidence[None] >= _MASK_THRESHOLD)

    def _heat(self, values: NDArray[np.floating]) -> Floats:
        members = self.detections.regions.members
        return (values[:, None] * members).sum(axis=0).astype(np.float32)
