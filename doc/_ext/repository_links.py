"""Let a Markdown link to a file outside ``doc/`` serve in the repository and on the site.

A link to ``examples/NAME.py`` leads to that example's page in the gallery. A paragraph that is one
such link with the title ``"figure N"`` becomes the example's N-th figure, with the link as caption.
"""

import re

_FIGURE = re.compile(r'^\[([^]]+)\]\((\.\./examples/(\w+)\.py) "figure (\d+)"\)$', re.MULTILINE)
_SCRIPT = re.compile(r"\]\((?:\.\./)?examples/(\w+)\.py\)")


def _rewrite(app, *where_and_source):
    source = where_and_source[-1]
    is_drawn = app.config.sphinx_gallery_conf["plot_gallery"]

    def figure(match):
        caption, script, name, number = match.groups()
        image = f"auto_examples/images/sphx_glr_{name}_{int(number):03}.png"
        # With -D plot_gallery=0 there may be none.
        if not is_drawn and not (app.srcdir / image).exists():
            return f"[{caption}]({script})"
        return f"```{{figure}} {image}\n:alt: {caption}\n\n[{caption}]({script})\n```"

    text = _SCRIPT.sub(r"](/auto_examples/\1.rst)", _FIGURE.sub(figure, source[0]))
    text = text.replace("](examples)", "](/auto_examples/index.rst)")
    source[0] = text.replace("](CHANGELOG.md)", "](/changelog.md)")


def setup(app):
    app.connect("source-read", _rewrite)
    app.connect("include-read", _rewrite)
    return {"parallel_read_safe": True}
