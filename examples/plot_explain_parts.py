"""
See which part decided the class
================================

These carts share a body and wheels, and differ in their load. The recogniser of
:doc:`/subcategories` reads no mask, and nothing tells it what a wheel or a load is.
"""

import matplotlib.pyplot as plt
import numpy as np

from sksubrec import explain, make_subcategory_recognizer
from sksubrec.datasets import make_carts
from sksubrec.plot import RelevanceDisplay, SubcategoryDisplay

train, test = make_carts(36, random_state=0), make_carts(12, random_state=1)
model = make_subcategory_recognizer().fit(train.data, train.target)
print(f"accuracy: {model.score(test.data, test.target):.0%}")

explanations = list(explain(model, test.data))
maps = [explanation.relevance_map() for explanation in explanations]
for part in ("load", "body", "wheels"):
    means = [heat[parts[part]].mean() for heat, parts in zip(maps, test.parts, strict=True)]
    print(f"mean relevance on the {part}: {np.mean(means):.2f}")

# %%
# The relevance falls on the load.

figure, axes = plt.subplots(3, 4, figsize=(9, 7), layout="constrained")
for row, name in zip(axes, test.target_names, strict=True):
    photo = test.data[test.target.tolist().index(name)]
    RelevanceDisplay.from_estimator(model, photo, ax=row)

# %%
# A part that all classes share (above) is of no use to any of them, unlike one that a class has
# alone (below).

is_part = explanations[0].detections.matches[:, 0] > 0  # Region 0 is the whole frame.
shared = (model["encode"].sharing_.min(axis=0) * is_part).argmax()
telling = model["classify"].relevances_.max(axis=0).argmax()

figure, axes = plt.subplots(2, 4, figsize=(9, 5), layout="constrained")
for row, subcategory in zip(axes, (shared, telling), strict=True):
    SubcategoryDisplay.from_estimator(
        model, test.data, test.target, subcategory=subcategory, n_members=3, ax=row
    )
plt.show()
