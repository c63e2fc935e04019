"""Keep the API pages to what this package defines, and link its names from any module."""

from sphinx.util.nodes import make_refnode


def _skip_foreign(app, what, name, member, skip, options):
    # scikit-learn's own methods refer to labels in its manual, which an offline build lacks.
    owner = getattr(member, "__module__", None) or "builtins"
    return True if callable(member) and not owner.startswith("sksubrec") else None


def _link_short_name(app, env, node, content):
    """Resolve :func:`recognize` in the docstrings of a subpackage too."""
    if node.get("refdomain") != "py":
        return None
    python = env.get_domain("py")
    found = python.find_obj(env, "", "", node["reftarget"], node["reftype"], searchmode=1)
    if len(found) != 1:
        return None
    name, entry = found[0]
    return make_refnode(app.builder, node["refdoc"], entry.docname, entry.node_id, content, name)


def setup(app):
    app.connect("autodoc-skip-member", _skip_foreign)
    app.connect("missing-reference", _link_short_name)
    return {"parallel_read_safe": True}
