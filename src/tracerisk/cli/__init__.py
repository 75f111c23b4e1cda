"""The command line: arguments in, result out."""

from tracerisk.cli.commands import app


def main() -> None:
    app(prog_name="tracerisk")
