"""The one exception that tracerisk raises on purpose."""


class Refusal(ValueError):
    """The input or the request cannot be used. The message names the cause and the remedy."""
