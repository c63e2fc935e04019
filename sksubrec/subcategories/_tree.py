"""A photo as a tree of nested regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sksubrec._core.arrays import Floats, row_keys
from sksubrec._core.images import Photo
from sksubrec._core.segments import Segments
from sksubrec.features._structure import measure_structure
from sksubrec.segmentation._figure import figure_logits, find_cues
from sksubrec.segmentation._graph import COLOR, GRADIENT, POSITION, Regions
from sksubrec.segmentation._hierarchy import Hierarchy, build_hierarchy
from sksubrec.segmentation._network import Model, as_columns, sigmoid
from sksubrec.segmentation._nodes_kernel import agglomerate

# Shares of the highest figure probability at which the loose and the tight figure are cut.
_LOOSE, _TIGHT = 0.2, 0.5
# The number of regions that the tight figure and the ground are split into, level by level.
_FIGURE_SPLITS = (2, 4, 8, 14)
_GROUND_SPLITS = (2, 4, 8)
_SIZE_POWER = 0.5
# A region with less of its side's area than this holds too few patches to be described.
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class RegionTree:
    """Nested regions of one photo, in preorder. Region 0 is the whole frame.

    Attributes
    ----------
    regions : Segments
        Each lies inside its parent. Siblings are disjoint, and need not fill their parent.
    parents : ndarray of shape (n_regions,), dtype int32
        -1 for the frame.
    areas : ndarray of shape (n_regions,), dtype float32
        As shares of the photo.
    frames : ndarray of shape (n_regions, 3), dtype float32
        Each region's centre (row, column) and radius of gyration, in pixels of the working size.
    properties : ndarray of shape (n_regions, n_properties), dtype float32
        Geometric, photometric and structural measures.
    salience : ndarray of shape (n_regions,), dtype float32
        The expected overlap of each region with the photo's main object, whatever its class.
    structure : ndarray of shape (2,), dtype float32
        The image's `measure_structure`.
    """

    regions: Segments
    parents: NDArray[np.int32]
    areas: Floats
    frames: Floats
    properties: Floats
    salience: Floats
    structure: Floats

    def __len__(self) -> int:
        return len(self.parents)

    def descendants(self, region: int) -> NDArray[np.intp]:
        """The regions inside `region`, which in preorder follow it at once."""
        inside = np.logical_and.accumulate(self.parents[region + 1 :] >= region)
        return region + 1 + np.flatnonzero(inside)


def build_tree(photo: Photo, model: Model) -> RegionTree:
    """Split a photo into figure and ground, and each of them again and again along its contours."""
    hierarchy = build_hierarchy(photo.pixels, model)
    figure = sigmoid(figure_logits(hierarchy, find_cues(hierarchy), model)[:, 0])
    loose, tight = (figure >= share * figure.max() for share in (_LOOSE, _TIGHT))
    members, parents = nest(
        np.vstack(
            [
                np.ones_like(loose),
                loose,
                tight,
                ~loose,
                *_split(hierarchy, tight, _FIGURE_SPLITS),
                *_split(hierarchy, ~loose, _GROUND_SPLITS),
            ]
        )
    )
    regions = Segments(hierarchy.superpixels, members, photo.shape)
    measures = _measure(hierarchy, members, parents, figure)
    return RegionTree(regions, parents, *measures, measure_structure(photo.pixels))


def _split(
    hierarchy: Hierarchy, side: NDArray[np.bool_], counts: tuple[int, ...]
) -> list[NDArray[np.bool_]]:
    """The regions of ever finer partitions of `side`. They nest, as all merge in one order."""
    graph = hierarchy.graph
    inner = side[graph.edges].all(axis=1)
    arrays = (graph.edges[inner], hierarchy.contours[inner] + 0.01, graph.lengths[inner])
    # Superpixels outside the side, and its islands, are never merged.
    n_apart = int(agglomerate(*arrays, graph.areas, 1, _SIZE_POWER).max())
    regions: list[NDArray[np.bool_]] = []
    for count in (1, *counts):
        groups = agglomerate(*arrays, graph.areas, n_apart + count, _SIZE_POWER)
        areas = np.bincount(groups, graph.areas * side)
        regions += list(np.flatnonzero(areas > _LEAST_SHARE * areas.sum())[:, None] == groups)
    return regions


def nest(members: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """Put sets that are nested or disjoint into preorder, without empty or repeated ones.

    One must hold all the others. Returns the sets and each one's parent.
    """
    members = members[np.unique(row_keys(members), return_index=True)[1]]
    sizes = members.sum(axis=1)
    members = members[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    shared = members.astype(np.float32) @ members.T
    within = shared == shared.diagonal()[:, None]
    # Sorting the paths from the root gives preorder, with the larger sibling first.
    paths = [np.flatnonzero(row).tolist() for row in within]
    order = sorted(range(len(paths)), key=paths.__getitem__)
    parents = [-1] + [order.index(paths[node][-2]) for node in order[1:]]
    return members[order], np.array(parents, np.int32)


def _measure(
    hierarchy: Hierarchy, members: NDArray[np.bool_], parents: NDArray[np.int32], figure: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The areas, frames, properties and salience of the regions."""
    graph, inside = hierarchy.graph, members.astype(np.float32)
    regions = Regions(inside @ graph.region_sums)
    half_sides = np.array(hierarchy.superpixels.shape, np.float32) / 2
    centres, extents = regions.means[:, POSITION] * half_sides, regions.extents * half_sides
    radii = np.hypot(*extents.T)

    first, second = graph.edges.T
    # 1 where an edge leaves the region from its first end, and -1 from its second.
    crossing = (inside[:, first] - inside[:, second]) * graph.lengths
    outline = np.abs(crossing).sum(axis=1) + 1e-6
    colors = graph.means[:, COLOR]
    above = np.maximum(parents, 0)
    covered = inside @ (graph.areas * figure)
    properties = as_columns(
        # Geometric: elongation, compactness, raggedness and contact with the frame.
        np.log(extents[:, 0] / extents[:, 1]),
        np.log(regions.areas * hierarchy.superpixels.size / radii**2),
        np.sqrt(outline / np.sqrt(regions.areas)),
        np.sqrt(regions.borders.sum(axis=1)),
        # Photometric: colour, its spread, and the contrast with the surround.
        regions.means[:, COLOR],
        np.sqrt(regions.color_spreads),
        np.sqrt(regions.means[:, GRADIENT]),
        crossing @ (colors[first] - colors[second]) / outline[:, None],
        np.abs(crossing) @ hierarchy.contours / outline,
        covered / regions.areas,
        # Structural: the place in the parent, and the subregions.
        np.log(regions.areas),
        np.sqrt(regions.areas / regions.areas[above]),
        (centres - centres[above]) / radii[above, None],
        np.sqrt(np.bincount(parents[1:], minlength=len(parents))),
    )
    salience = covered / (regions.areas + graph.areas @ figure - covered)
    frames = np.column_stack([centres, radii]).astype(np.float32)
    return regions.areas, frames, np.ascontiguousarray(properties), salience
