"""
Name an object and cut it out
=============================

Train on a few photos, of which only some have masks, and cut the objects out of new ones. For your
own photos, replace ``make_scenes`` by :func:`~sksubrec.datasets.load_folder`.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksubrec import Sample, make_recognizer, recognize
from sksubrec.datasets import make_scenes

train = make_scenes(24, n_classes=4, random_state=0)

# Masks are the costly part of labelling. Photos without one are learned from too.
X = train.data[:8] + [Sample(sample.image) for sample in train.data[8:]]
model = make_recognizer().fit(X, train.target)

# %%
# :func:`~sksubrec.recognize` gives each new photo a label, its probability, a mask and a box.

new = make_scenes(4, n_classes=4, random_state=1)
photos = [sample.image for sample in new.data]
results = list(recognize(model, photos))
for truth, found in zip(new.target, results, strict=True):
    print(f"a {truth} is called {found.label} ({found.score:.0%}), in the box {found.box}")

# %%
# The mask has the photo's own size, so it can serve as an alpha channel.

figure, axes = plt.subplots(2, 4, figsize=(9, 4.8), layout="constrained")
for (above, below), photo, found in zip(axes.T, photos, results, strict=True):
    top, left, bottom, right = found.box
    cutout = np.dstack([photo, found.mask * np.uint8(255)])[top:bottom, left:right]
    above.imshow(photo)
    below.imshow(cutout)
    above.set_title(f"{found.label} {found.score:.0%}")
    above.set_axis_off()
    below.set_axis_off()
plt.show()
