"""Filling the template of an HTML page, and saving it."""

from pathlib import Path
from typing import Any

import jinja2

from sksubrec._core.decoding import PathLike
from sksubrec._core.files import atomic_text, check_target
from sksubrec.workflow._wording import count


def check_page_target(path: PathLike) -> None:
    """Refuse a place where no page can be saved. The ending keeps it off a photo or a model."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot save {path}: it is a web page. Give a name that ends in .html.")
    check_target(path)


def save_page(path: PathLike, template: str, **content: Any) -> None:
    """Fill a template, in which every value stays text, and save it whole or not at all."""
    check_page_target(path)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("sksubrec.workflow"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda value: "" if value is None else f"{value:.0%}"
    pages.filters["decimal"] = lambda value: "" if value is None else f"{value:.2f}"
    with atomic_text(path) as file:
        file.writelines(pages.get_template(template).generate(count=count, **content))
