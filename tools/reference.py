"""Print docs/reference.md, from the signatures and docstrings of what tracerisk exports."""

import ast
import dataclasses
import inspect
import textwrap
from itertools import pairwise

import tracerisk

OPENING = """# Python reference

`make docs` makes this page from the docstrings. [Python](python.md) shows them in use. `**reading` stands for the
[options for reading](input.md), such as `id="card"` or `timezone="Europe/Berlin"`."""


def signature(name, function):
    """Without types, which an editor shows."""
    parameters = [own.replace(annotation=own.empty) for own in inspect.signature(function).parameters.values()]
    plain = inspect.Signature([own for own in parameters if own.name != "self"])
    return f"{name}{plain}"


def block(text):
    return f"```text\n{textwrap.fill(text, 110, subsequent_indent='    ')}\n```"


def own_classes(kind):
    return [base for base in reversed(kind.__mro__) if base.__module__.startswith("tracerisk")]


def field_notes(kind):
    """The strings that follow fields, which Python does not keep."""
    notes = {}
    for base in own_classes(kind):
        for field, after in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                notes[field.target.id] = after.value.value
    return notes


def members(kind):
    """A line for each public method, property and field that has a docstring."""
    notes = field_notes(kind)
    for base in own_classes(kind):
        for name, member in vars(base).items():
            if isinstance(member, property) and member.__doc__:
                notes[name] = member.__doc__
            elif inspect.isroutine(member) and member.__doc__:
                notes[signature(name, getattr(kind, name))] = member.__doc__
    return [f"- `{name}`: {' '.join(note.split())}" for name, note in notes.items() if not name.startswith("_")]


def section(name):
    thing = getattr(tracerisk, name)
    parts = [f"### `{name}`"]
    is_result = dataclasses.is_dataclass(thing) and name != "Recipe"
    if not is_result and name != "Refusal":
        parts.append(block(signature(name, thing)))
    parts.append(inspect.getdoc(thing))
    if is_result and name != "Dataset":
        fields = [f"`{field.name}`" for field in dataclasses.fields(thing) if not field.name.startswith("_")]
        parts.append(textwrap.fill(f"Fields: {', '.join(fields)}.", 120))
    if inspect.isclass(thing):
        parts.append("\n".join(members(thing)))
    return "\n\n".join(filter(None, parts))


def reference():
    names = sorted(tracerisk.__all__)
    functions = [section(name) for name in names if name.islower()]
    classes = [section(name) for name in names if not name.islower()]
    return "\n\n".join([OPENING, "## Functions", *functions, "## Classes", *classes]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
