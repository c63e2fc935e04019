"""The manual: ``sphinx-build -W --keep-going -b html doc doc/_build/html``. It builds offline."""

import re
import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import sksubrec

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "sksubrec"
release = sksubrec.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "api_pages",
    "repository_links",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
# Docstrings quote strings, as in default="auto", and name options, as in --masks.
smartquotes = False
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": r"\.py$",
    "within_subsection_order": ExplicitOrder(["plot_quick_start.py", "plot_method.py", "*"]),
    "backreferences_dir": "generated/backreferences",
    "doc_module": ("sksubrec",),
    "reference_url": {"sksubrec": None},
    "capture_repr": (),
    "download_all_examples": False,
    "remove_config_comments": True,
    "show_signature": False,
    # The page of running times loads its scripts from the network.
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
# The manual is short enough for one list of pages, in place of sections in the header.
html_sidebars = {"**": ["pages"]}
html_context = {"default_mode": "auto"}
html_theme_options = {
    "navbar_center": [],
    # The table of times needs the whole width.
    "secondary_sidebar_items": {"**": ["page-toc"], "speed": []},
    "show_toc_level": 2,
    "footer_start": [],
    "footer_end": [],
}


def keep_figures_whole(app, page, source):
    """Let no table break a line within "0.78 ± 0.01" or "43 ms"."""
    if page in ("results", "speed"):
        spaces = r" (?=±)|(?<=±) |(?<=\d) (?=(?:ms|s|MB|GB)\b)"
        source[0] = re.sub(spaces, "\N{NO-BREAK SPACE}", source[0])


def setup(app):
    app.connect("source-read", keep_figures_whole)
