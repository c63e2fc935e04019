"""
From a folder to cut-outs
=========================

:mod:`sksubrec.workflow` does in Python what :doc:`the command </command>` does in a shell. First,
put some photos and masks into one folder a class.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from PIL import Image

from sksubrec import workflow
from sksubrec.datasets import load_dataset, make_scenes

temporary = TemporaryDirectory()
root = Path(temporary.name)

for part, n_photos, seed in [("old", 12, 0), ("new", 6, 1)]:
    scenes = make_scenes(n_photos, n_classes=3, size=128, random_state=seed)
    for index, (sample, label) in enumerate(zip(scenes.data, scenes.target, strict=True)):
        for kind, array in {"photos": sample.image, "masks": sample.mask}.items():
            folder = root / part / kind / label
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(folder / f"{index}.png")

# %%
# ``check`` reads every file, and lists what is wrong. Training on what it found usable leaves out
# any bad file.

checked = workflow.check(root / "old/photos", root / "old/masks")
print(checked)

model = workflow.train(checked.usable)
workflow.save_model(model, root / "model.joblib")

# %%
# ``evaluate`` tests the model on other photos, beside a classifier that sees only the whole image.

result = workflow.evaluate(model, load_dataset(root / "new/photos", root / "new/masks"))
result.save_report(root / "report.html")
print(result)

# %%
# ``predict`` writes a table, the masks and, on request, the cut-outs.

tally = workflow.predict(model, root / "new/photos", root / "out", cutouts=True)
print(tally.table.read_text(encoding="utf-8-sig").replace(str(root), "."))

figure, axes = plt.subplots(2, 3, figsize=(8, 5.6), layout="constrained")
for ax, path in zip(axes.flat, sorted(root.glob("out/cutouts/*/*.png")), strict=True):
    ax.imshow(plt.imread(path))
    ax.set(title=path.relative_to(root / "out").as_posix(), anchor="N")
    ax.set_axis_off()
temporary.cleanup()
plt.show()
