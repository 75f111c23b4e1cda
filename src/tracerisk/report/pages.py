"""Templates become self-contained pages."""

from typing import Any

from tracerisk.report import wording


def render(template: str, **values: Any) -> str:
    # Imported here, because a quarter of a second is a lot for commands that draw nothing.
    import jinja2

    from tracerisk.report import charts

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tracerisk.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": wording.percent, "count": "{:,}".format}
    return templates.get_template(template).render(say=wording, charts=charts, **values)
