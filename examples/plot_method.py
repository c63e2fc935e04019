"""
Follow a photo through the method
=================================

Each step of the pipeline adds its result to the photo's record. This example draws those results
for one photo, from its superpixels to the refined mask. :doc:`/method` explains them.
"""

# sphinx_gallery_thumbnail_number = 6

import matplotlib.pyplot as plt
import numpy as np
from skimage.color import rgb2gray
from skimage.segmentation import mark_boundaries
from skimage.transform import resize

from sksubrec import make_recognizer, recognize
from sksubrec.datasets import make_scenes
from sksubrec.features import code_nearest, dense_sift, learn_codebook
from sksubrec.metrics import mask_iou
from sksubrec.plot import ConfidenceDisplay, ProposalsDisplay

train = make_scenes(20, n_classes=4, size=300, random_state=0)
model = make_recognizer().fit(train.data, train.target)

sample = make_scenes(4, n_classes=4, size=1200, random_state=1).data[0]
(record,) = model[:-1].transform([sample.image])
proposals, scores, selection = record.proposals, record.scores, record.selection
small = resize(sample.image, proposals.superpixels.shape)


def panels(n_columns):
    return plt.subplots(1, n_columns, figsize=(9, 3.4), layout="constrained")[1]


def show(ax, picture, title, **style):
    ax.set_title(title)
    ax.set_axis_off()
    return ax.imshow(picture, **style)


# %%
# Superpixels
# -----------
# The photo is shrunk to its working size and cut along its edges. Every segment from here on is a
# set of these superpixels.

left, right = panels(2)
show(left, sample.image, f"the photo, {len(sample.image)} pixels high")
outlined = mark_boundaries(small, proposals.superpixels, color=(0, 0, 0), mode="subpixel")
show(right, outlined, f"{proposals.members.shape[1]} superpixels, {len(small)} pixels high")

# %%
# Proposals
# ---------
# The proposer knows no classes. It offers varied guesses, so that one of them is close to any
# object. The titles give each one's rank and its overlap (IoU) with the true mask.

ProposalsDisplay.from_estimator(model, sample, n_shown=8)

# %%
# Codes
# -----
# Each patch of a grid gets a SIFT descriptor, which is assigned to its nearest atoms in a codebook.
# With a toy codebook of eight atoms, each can have a colour. The model has far more, and describes
# a segment by the codes that lie in it.

positions, descriptors = dense_sift(rgb2gray(small), root=True)
atoms, _ = code_nearest(descriptors, learn_codebook(descriptors, 8, random_state=0))
histogram = record.encoding.histograms(selection.mask)[0]
rows, columns = positions.T

left, middle, right = panels(3)
show(left, small, "the patches' centres")
left.scatter(columns, rows, s=1, color="black", linewidths=0)
grid = atoms[:, 0].reshape(len(np.unique(rows)), -1)
show(middle, grid, "the nearest of 8 atoms", cmap="Set2", vmin=0, vmax=7)
right.plot(histogram / histogram.sum(), linewidth=0.5)
right.set(title="the mask's codes", xlabel="atom of the model", ylabel="share")

# %%
# Scores
# ------
# Each class's regressor predicts how well a proposal overlaps an object of that class. Together
# with the class-free quality, the scores give a first guess at the foreground.

left, right = panels(2)
true_overlaps = proposals.overlaps(sample.mask)[scores.candidates]
for name, predicted in zip(scores.classes, scores.overlaps.T, strict=True):
    left.scatter(true_overlaps, predicted, s=16, label=name)
left.set(title="the candidates' scores", xlabel="true IoU", ylabel="predicted IoU")
left.legend(fontsize="small")
heat = show(right, scores.foreground[0][proposals.superpixels], "foreground", vmin=0, vmax=1)
plt.colorbar(heat)

# %%
# Selection
# ---------
# Greedy facility location picks the segments that best represent the likely proposals. The first
# gains most, and it stops once no gain exceeds the price of a segment.

chosen, gains = selection.indices[0], selection.gains[0]
shown = slice(4)
titles = [f"pick {i + 1} of {len(chosen)}: gain {gain:.1f}" for i, gain in enumerate(gains[shown])]
masks = proposals.members[chosen[shown]][:, proposals.superpixels]
ProposalsDisplay(sample.image, masks, titles).plot()

# %%
# Confidence
# ----------
# The selected outlines cut the photo into pieces, and those of high confidence make the mask. A
# higher price (``facility_cost``, the paper's delta) selects fewer segments.

prices = [{"facility_cost": price} for price in (32, 8, 2)]
ConfidenceDisplay.from_estimator(model, sample, settings=prices)

# %%
# The label and the refined mask
# ------------------------------
# The classifier names what lies under the mask. ``recognize`` then carries the mask up to the
# photo's own size, and moves its outline onto the object's edge.

(found,) = recognize(model, [sample.image])
y, x = np.argwhere(found.mask)[0]

*close_ups, bars = panels(3)
stages = {"selected": selection.mask.to_masks()[0], "refined": found.mask}
for ax, (name, mask) in zip(close_ups, stages.items(), strict=True):
    show(ax, sample.image, f"{name}: IoU {mask_iou(sample.mask, mask):.3f}")
    ax.contour(mask, [0.5], colors="yellow")
    ax.set(xlim=(x - 60, x + 60), ylim=(y + 100, y - 20))
bars.barh(model.classes_, found.scores)
bars.set(title=f"a {found.label}", xlabel="probability", xlim=(0, 1))
plt.show()
