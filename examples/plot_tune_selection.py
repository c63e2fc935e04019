"""
Tune the selection
==================

Search the paper's lambda and delta by accuracy and by mask overlap. With ``memory=``, each photo
is proposed once, and each fold's codebooks and regressors are fitted once for the whole grid.
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from sksubrec import make_recognizer
from sksubrec.datasets import make_scenes
from sksubrec.metrics import mask_iou_scorer
from sksubrec.plot import SelectionGridDisplay

scenes = make_scenes(24, n_classes=6, size=128, random_state=0)

with TemporaryDirectory() as cache:
    search = GridSearchCV(
        make_recognizer(memory=cache),
        {"select__entropy_weight": [0, 1.5, 150], "select__facility_cost": [0.5, 2, 32]},
        scoring={"accuracy": "accuracy", "IoU": mask_iou_scorer},
        refit="IoU",
        cv=2,
    ).fit(scenes.data, scenes.target)
print(search.best_params_)

# %%
# Mind the colour bars: the differences are small, as they are on
# :doc:`real photos </results>`. The best scores are in bold.

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
figure.get_layout_engine().set(wspace=0.1)
for ax, score in zip(axes, ["accuracy", "IoU"], strict=True):
    SelectionGridDisplay.from_estimator(search, score=score, ax=ax)
plt.show()
