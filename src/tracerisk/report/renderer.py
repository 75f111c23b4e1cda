"""Vega-Lite becomes SVG. The engine's start halts every thread for half a second, so a command runs it apart."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock
from typing import Any

lazy import vl_convert

from tracerisk.compute.memory import address_space_bytes

ADDRESS_SPACE_BYTES = 75e9
"""The JavaScript engine reserves 64 GiB at the start, uses hardly any, and aborts the process if it cannot."""
_FIRST_CHART = {"data": {"values": [{"x": 1}]}, "mark": "bar", "encoding": {"x": {"field": "x"}}}
"""Any will do to load the engine."""
_IN_USE = Lock()
_processes: list[Popen[str]] = []


def can_run() -> bool:
    return address_space_bytes() >= ADDRESS_SPACE_BYTES


def svg_of(chart: dict[str, Any]) -> str:
    for process in _processes:
        assert process.stdin and process.stdout
        with _IN_USE, suppress(OSError, ValueError):  # a long audit is not lost with the second process
            print(json.dumps(chart), file=process.stdin, flush=True)
            svg: str = json.loads(process.stdout.readline())
            return svg
    return vl_convert.vegalite_to_svg(chart, allowed_base_urls=[])


@contextmanager
def in_second_process() -> Iterator[None]:
    if not can_run():
        yield
        return
    process = Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
    _processes.append(process)
    try:
        yield
    finally:
        _processes.remove(process)
        process.kill()
        with _IN_USE, suppress(OSError):
            process.communicate()


if __name__ == "__main__":
    svg_of(_FIRST_CHART)
    for line in sys.stdin:
        print(json.dumps(svg_of(json.loads(line))), flush=True)
