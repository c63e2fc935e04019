"""
Answer "unknown"
================

A class probability is high for any image that resembles one class more than the others. An object's
score also allows for the image being of no trained class. This model learns six classes, and is
tested on four more.
"""

# sphinx_gallery_thumbnail_number = 2

import matplotlib.pyplot as plt
import numpy as np

from sksubrec import make_recognizer, recognize
from sksubrec.datasets import make_scenes
from sksubrec.plot import RecognitionDisplay

train = make_scenes(36, n_classes=6, size=128, random_state=0)
test = make_scenes(40, n_classes=10, size=128, random_state=1)
model = make_recognizer().fit(train.data, train.target)

# %%
# A clear outlier has no object, and is drawn at a score of 0.

results = list(recognize(model, test.data))
is_trained = np.isin(test.target, model.classes_)
min_score = 0.5
panels = {
    "highest class probability": np.array([result.scores.max() for result in results]),
    "object score": np.array([result.score or 0 for result in results]),
}

figure, axes = plt.subplots(1, 2, figsize=(8, 3), layout="constrained", sharey=True)
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    groups = [values[is_trained], values[~is_trained]]
    ax.hist(groups, np.linspace(0, 1, 11), label=["trained class", "unseen class"])
    ax.set(xlabel=title)
axes[0].set(ylabel="images")
axes[1].axvline(min_score, color="black", linestyle=":", label="min_score")
axes[1].legend(loc="upper center")

# %%
# The first row shows trained classes, and the second unseen ones.

shown = [*np.flatnonzero(is_trained)[:4], *np.flatnonzero(~is_trained)[:4]]
RecognitionDisplay.from_estimator(model, [test.data[i] for i in shown], min_score=min_score)
plt.show()
