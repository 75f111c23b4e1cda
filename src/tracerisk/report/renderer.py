"""A second process turns Vega-Lite into SVG. Here, its start would halt every thread for half a second."""

import atexit
import json
import os
import sys
from contextlib import suppress
from functools import cache
from subprocess import PIPE, Popen
from threading import Lock
from typing import Any

lazy import vl_convert

_IN_USE = Lock()


def svg_of(chart: dict[str, Any]) -> str:
    with _IN_USE:
        process = _process_for(os.getpid())
        assert process.stdin and process.stdout
        try:
            print(json.dumps(chart), file=process.stdin, flush=True)
            svg: str = json.loads(process.stdout.readline())
        except BaseException:  # after an interrupt, its answer would be taken for the next chart's
            _process_for.cache_clear()
            _stop(process, os.getpid())
            raise
    return svg


@cache
def _process_for(parent: int) -> Popen[str]:
    """A forked program must not share its parent's. It has a session of its own, so that Ctrl-C passes it by."""
    command = [sys.executable, "-P", __file__]
    process = Popen(command, stdin=PIPE, stdout=PIPE, text=True, start_new_session=True)
    atexit.register(_stop, process, parent)
    return process


def _stop(process: Popen[str], parent: int) -> None:
    if os.getpid() == parent:
        with suppress(OSError), process:  # leaving closes its pipes, and waits
            process.kill()


def _serve() -> None:
    """A line of JSON in, and one out, until the first process is gone."""
    with suppress(BrokenPipeError):
        for line in sys.stdin:
            print(json.dumps(vl_convert.vegalite_to_svg(json.loads(line), allowed_base_urls=[])), flush=True)


if __name__ == "__main__":
    _serve()
