"""
Find several classes in a photo
===============================

When a photo may hold any number of classes, ``y`` is an indicator matrix, and each photo's masks
are keyed by its columns. See :doc:`/presence`.
"""

import matplotlib.pyplot as plt

from sksubrec import make_recognizer, recognize
from sksubrec.datasets import make_scenes
from sksubrec.plot import ConfidenceDisplay, RecognitionDisplay

train = make_scenes(48, n_classes=3, size=128, max_objects=2, random_state=0)
test = make_scenes(8, n_classes=3, size=128, max_objects=2, random_state=1)
names = train.target_names

print(f"columns: {names.tolist()}")
for row, sample in zip(train.target[:3], train.data, strict=False):
    print(f"y = {row}, with masks for the columns {sorted(sample.mask or ())}")

model = make_recognizer().fit(train.data, train.target)

# %%
# Each class that is found gets a mask of its own. A photo in which none is found is "unknown".

results = recognize(model, test.data)
RecognitionDisplay.from_predictions(test.data, results, target_names=names)

# %%
# Each class selects its own segments, as in the paper's Figure 1. A class that is absent gets a
# mask too, which its classifier then rejects.

photo = test.data[test.target.sum(axis=1).argmax()]
display = ConfidenceDisplay.from_estimator(model, photo, classes=[0, 1, 2])
for ax, name, score in zip(display.axes_[0, 1:], names, *model.predict_proba([photo]), strict=True):
    ax.set_title(f"{name} {score:.0%}")
plt.show()
