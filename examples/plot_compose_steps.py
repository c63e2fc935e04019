"""
Take the pipeline apart
=======================

The steps are ordinary estimators. An encoder and a classifier alone are whole-image spatial pyramid
matching, and after :class:`~sksubrec.MaskPooler` any classifier can end the pipeline.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.pipeline import make_pipeline

from sksubrec import MaskPooler, RidgeMaskClassifier, SPMEncoder, make_recognizer
from sksubrec.datasets import make_scenes

train = make_scenes(24, n_classes=6, size=128, random_state=0)
test = make_scenes(36, n_classes=6, size=128, random_state=1)

models = {
    "whole image": make_pipeline(SPMEncoder(random_state=0), RidgeMaskClassifier()),
    "logistic regression on the mask": make_pipeline(
        make_recognizer()[:-1], MaskPooler(), LogisticRegression()
    ),
}

# %%
# The background holds scraps of the other classes' textures, which mislead a classifier that has
# not found the object first.

figure, axes = plt.subplots(1, 2, figsize=(9, 5), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    predicted = model.fit(train.data, train.target).predict(test.data)
    ConfusionMatrixDisplay.from_predictions(
        test.target, predicted, ax=ax, cmap="Blues", colorbar=False, xticks_rotation=45
    )
    ax.set_title(f"{name}: {(predicted == test.target).mean():.0%}")
plt.show()
