"""Slow parts of a page are made on a second thread, while its template goes on."""

import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar

lazy from markupsafe import Markup

_PLACEHOLDER = re.compile(r"<part (\d+)>")
"""No user's text can pass for one, because its brackets are escaped."""
_page: ContextVar[tuple[ThreadPoolExecutor, list[Future[str]]] | None] = ContextVar("page", default=None)


def meanwhile(make: Callable[[], Markup]) -> Markup:
    """Within `completed`, a placeholder for the part. Elsewhere, the part itself."""
    if (page := _page.get()) is None:
        return make()
    thread, parts = page
    parts.append(thread.submit(make))
    return Markup("<part {}>").format(len(parts) - 1)


def completed(render: Callable[[], str]) -> str:
    """The page, with every part in its place."""
    parts: list[Future[str]] = []
    with ThreadPoolExecutor(1) as thread, _page.set((thread, parts)):
        page = render()
    return _PLACEHOLDER.sub(lambda found: parts[int(found[1])].result(), page)
