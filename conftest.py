# The package loads its names on first use, and doctest finds only the classes that are loaded.
from sksubrec import *  # noqa: F403

# It has no doctests, and cannot be imported without the extra "pretrained".
collect_ignore = ["sksubrec/features/_vision_transformer.py"]
