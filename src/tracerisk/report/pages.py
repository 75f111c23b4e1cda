"""Templates become self-contained pages."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from threading import Timer
from typing import Any

lazy import jinja2

from tracerisk.report import wording
from tracerisk.report.meanwhile import completed
lazy from tracerisk.report import charts, maps

START_AFTER_S = 2.0
"""A refusal comes sooner, and should not wait for it."""


def render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tracerisk.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": wording.percent, "count": "{:,}".format}
    page = templates.get_template(template)
    return completed(lambda: page.render(say=wording, charts=charts, maps=maps, **values))


@contextmanager
def renderer_started(is_wanted: bool) -> Iterator[None]:
    """Loads what a report's page needs, which takes over a second, while other work goes on."""
    timer = Timer(START_AFTER_S, _start_renderer)
    if is_wanted:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _start_renderer() -> None:
    with suppress(Exception):  # whatever fails here fails again where the page is made, and is reported there
        maps.towns()
        charts.found([])


def framed(page: str) -> str:
    """For a notebook. In a frame, the page's styles and the notebook's stay apart."""
    return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:40em;border:0"></iframe>'
