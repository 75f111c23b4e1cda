"""Charts as inline SVG. Each is drawn at a phone's width and scales up from there."""

import re
from functools import partial
from typing import Any

import altair as alt
import numpy as np
from markupsafe import Markup

from tracerisk.assessment.advice import Advice, Option
from tracerisk.assessment.comparison import Entry
from tracerisk.assessment.findings import Coarseness, Finding, HomeWorkPairs, Linkage, Unicity
from tracerisk.assessment.form_advice import AggregateOption
from tracerisk.assessment.trip_purpose import PurposeFinding
from tracerisk.assessment.where_and_when import Losses, RiskMap
from tracerisk.compute.kernels import Array
from tracerisk.compute.stats import Rate
from tracerisk.report import renderer
from tracerisk.report.meanwhile import meanwhile
from tracerisk.report.wording import FORMS, TITLES, band_label, figure, length

WIDTH = 340
"""In pixels: a phone's."""
COLOURS = {
    "exact": "#a52a1f",
    "sightings": "#c77700",
    "same-period": "#1f6fb2",
    "other-period": "#3b7d5a",
    "background": "#6b4fa0",
    "earlier-release": "#00808a",
}
SINGLED, INFERRED = "#7a2e5c", "#4b5a6e"
PALETTE = (*COLOURS.values(), "#d264a0", "#8a8a8a")
INK, FAINT = "#1d2430", "#dfe3e8"
THEME = {
    "font": "Helvetica, Arial, sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": FAINT,
             "labelColor": INK, "titleColor": INK, "domainColor": "#9aa3af", "tickColor": "#9aa3af"},
    "legend": {"symbolOpacity": 1, "labelFontSize": 12, "orient": "bottom", "columns": 2,
               "title": None, "labelLimit": 170},
    "text": {"fontSize": 12, "color": INK},
}  # fmt: skip
SHARE_AXIS = alt.Axis(format="%", values=[0, 0.25, 0.5, 0.75, 1])


def to_svg(chart: Any, label: str, height: int) -> Markup:
    if not renderer.can_run():
        return Markup('<p class="soft">{}: this chart cannot be drawn under a limit set by ulimit -v.</p>').format(
            label
        )
    spec = chart.properties(width=WIDTH, height=height).to_dict(validate=False)
    spec |= {"config": THEME, "autosize": {"type": "fit-x", "contains": "padding"}}
    return meanwhile(partial(_drawn, spec, label))


def _drawn(spec: dict[str, Any], label: str) -> Markup:
    svg = renderer.svg_of(spec)
    box = re.search(r'viewBox="[^"]*"', svg)
    assert box
    # Vega escapes the texts that it draws.
    return Markup('<svg role="img" aria-label="{}" ').format(label) + Markup(box[0] + svg[svg.index(">") :])


def data(rows: list[dict[str, Any]]) -> Any:
    return alt.Chart({"values": rows})


def share(channel: Any, field: str, title: str | None) -> Any:
    return channel(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=SHARE_AXIS)


def by_known(findings: list[Linkage], unit: str) -> Markup:
    curves = [finding for finding in findings if finding.by_known]
    rows = [{"scenario": TITLES[f.name], **vars(point)} for f in curves for point in f.by_known]
    names = [TITLES[finding.name] for finding in curves]
    amounts = sorted({row["known"] for row in rows})
    base = data(rows).encode(
        x=alt.X(
            "known:Q",
            title="Visits that the attacker knows (up to)",
            scale=alt.Scale(type="log", nice=False),
            axis=alt.Axis(values=amounts, grid=False, format="d"),
        ),
        color=alt.Color("scenario:N", scale=alt.Scale(domain=names, range=[COLOURS[f.name] for f in curves])),
    )
    y = share(alt.Y, "rate", f"{unit.capitalize()} ranked first")
    band = base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q")
    # Shapes tell the lines apart in black and white.
    points = base.mark_point(filled=True, size=55, opacity=1).encode(
        y=y, shape=alt.Shape("scenario:N", scale=alt.Scale(domain=names))
    )
    return to_svg(alt.layer(base.mark_line().encode(y=y), band, points), "Share ranked first, by visits known", 210)


def by_activity(finding: Linkage) -> Markup:
    rows = [{"band": band_label(band), "label": figure(band), **vars(band)} for band in finding.by_activity]
    label = f"{TITLES[finding.name]}: share ranked first, by visits recorded"
    return bars(rows, "band", "Visits recorded per person", COLOURS[finding.name], label)


def heat_map(table: list[Coarseness], points: int) -> Markup:
    rows = [
        {
            "cell": length(entry.cell),
            "bin": length(entry.time_bin),
            "rate": entry.rate,
            "label": figure(entry).replace(" of ", "/"),
        }
        for entry in table
        if entry.points == points
    ]
    plain: dict[str, Any] = {"labelAngle": 0, "domain": False, "ticks": False, "labelPadding": 6}
    base = data(rows).encode(
        x=alt.X("bin:N", title="Time known to", sort=None, axis=alt.Axis(orient="top", **plain)),
        y=alt.Y("cell:N", title="Place known to", sort=None, axis=alt.Axis(**plain)),
    )
    shades = alt.Scale(domain=[0, 1], range=["#fbf5f8", SINGLED], interpolate="lab")
    tiles = base.mark_rect(stroke="white", strokeWidth=2).encode(color=alt.Color("rate:Q", scale=shades, legend=None))
    ink = alt.when("datum.rate > 0.62").then(alt.value("white")).otherwise(alt.value(INK))
    return to_svg(tiles + base.mark_text().encode(text="label:N", color=ink), "Share unique, by coarseness", 160)


def confusion(finding: PurposeFinding) -> Markup:
    names = [own.purpose for own in finding.by_purpose]
    rows = [
        {"true": true, "picked": picked, "rate": count / max(sum(counts), 1)}
        for true, counts in zip(names, finding.confusion, strict=True)
        for picked, count in zip(names, counts, strict=True)
    ]
    base = data(rows).encode(
        x=alt.X("picked:N", title="Taken for", axis=alt.Axis(labelAngle=-45)), y=alt.Y("true:N", title="True purpose")
    )
    shades = alt.Color("rate:Q", scale=alt.Scale(domain=[0, 1], range=["#f5f6f8", INFERRED]), legend=None)
    ink = alt.when("datum.rate > 0.55").then(alt.value("white")).otherwise(alt.value(INK))
    labels = (
        base.transform_filter("datum.rate >= 0.05")
        .mark_text(fontSize=10)
        .encode(text=alt.Text("rate:Q", format=".0%"), color=ink)
    )
    return to_svg(base.mark_rect(stroke="white").encode(color=shades) + labels, "Confusion matrix", 22 * len(names))


def frontier(advice: Advice) -> Markup:
    colours = {"records": "#7d8794", "exact": "#a52a1f", "private": "#1f6fb2", "synthetic": "#3b7d5a"}
    chosen = [form.settings for form in advice.forms]
    tried: list[tuple[str, Option | AggregateOption]] = [("records", one) for one in advice.options if one.rates]
    tried += [(one.form, one) for one in advice.aggregates]
    rows = [
        {"risk": one.risk, "error": 1 - one.utility, "form": FORMS[form], "size": 150 if one.settings in chosen else 45}
        for form, one in tried
    ]
    names = [FORMS[form] for form in colours]
    points = (
        data(rows)
        .mark_point(filled=True, opacity=0.85)
        .encode(
            x=share(alt.X, "error", "Error, with the records that are lost"),
            y=share(alt.Y, "risk", "Risk (dashed: your target)"),
            color=alt.Color("form:N", scale=alt.Scale(domain=names, range=list(colours.values()))),
            shape=alt.Shape("form:N", scale=alt.Scale(domain=names)),
            size=alt.Size("size:Q", scale=None, legend=None),
        )
    )
    target = data([{"risk": advice.max_risk}]).mark_rule(strokeDash=[4, 3]).encode(y="risk:Q")
    return to_svg(alt.layer(points, target), "Risk against error", 230)


def by_crowd(finding: Unicity, unit: str) -> Markup:
    """Solid where measured, dashed where estimated."""
    measured = []
    estimated = []
    for curve in finding.by_crowd:
        name = f"{length(curve.cell)}, {length(curve.time_bin)}"
        measured += [{"known": name, **vars(point)} for point in curve.measured]
        if guess := curve.in_population:
            estimated += [measured[-1], {"known": name, "rate": guess.estimate, **vars(guess)}]
    names = list(dict.fromkeys(row["known"] for row in measured))
    ticks = alt.Axis(values=[10**power for power in range(11)], format="~s", grid=False)
    channels = {
        "x": alt.X(
            "crowd:Q", title=f"{unit.capitalize()} in the crowd", scale=alt.Scale(type="log", nice=False), axis=ticks
        ),
        "color": alt.Color(
            "known:N",
            scale=alt.Scale(domain=names, range=[SINGLED, "#c77700", "#1f6fb2"]),
            legend=alt.Legend(columns=3),
        ),
    }
    layers = []
    for rows, dash in ((measured, []), (estimated, [5, 4])):
        if rows:
            base = data(rows).encode(**channels)
            layers.append(base.mark_line(strokeDash=dash).encode(y=share(alt.Y, "rate", "Singled out")))
            layers.append(base.mark_area(opacity=0.15).encode(y="low:Q", y2="high:Q"))
    return to_svg(alt.layer(*layers), "Share singled out, by the size of the crowd", 190)


def risk_by_hour(risk: RiskMap) -> Markup:
    rows = _by_hour({"Risk of a visit": risk.by_hour, "Share of the visits": risk.visits_by_hour})
    return _hours(rows, ["#d1553a", INFERRED], share(alt.Y, "value", None), "Risk, by hour of the day")


def records_by_hour(losses: Losses) -> Markup:
    rows = _by_hour(dict(zip(("Original", "Release"), losses.by_hour, strict=True)))
    y = alt.Y("value:Q", title="Records", axis=alt.Axis(format="~s"))
    return _hours(rows, ["#b4cfe8", INK], y, "Records in the original and the release, by hour of the day")


def _by_hour(series: dict[str, Array]) -> dict[str, list[dict[str, Any]]]:
    """An hour with too few people has no value."""
    return {
        name: [
            {"name": name, "hour": hour, "value": None if np.isnan(value) else round(float(value), 3)}
            for hour, value in enumerate(values)
        ]
        for name, values in series.items()
    }


def _hours(rows: dict[str, list[dict[str, Any]]], colours: list[str], y: Any, label: str) -> Markup:
    """The first series as bars, and the second as a line."""
    axis = alt.Axis(values=list(range(0, 24, 3)), labelAngle=0)
    channels = {
        "x": alt.X("hour:O", title="Local hour", axis=axis, scale=alt.Scale(domain=list(range(24)))),
        "y": y,
        "color": alt.Color("name:N", scale=alt.Scale(domain=list(rows), range=colours)),
    }
    first, second = (data(own).encode(**channels) for own in rows.values())
    return to_svg(alt.layer(first.mark_bar(), second.mark_line(point=True, strokeWidth=1.5)), label, 170)


def found(findings: list[Finding]) -> Markup:
    rows = [{"what": f.name.capitalize(), "label": figure(f), **_rate(f)} for f in findings]
    return bars(rows, "what", None, INFERRED, "Share of people for whom each is found")


def by_cell(finding: HomeWorkPairs) -> Markup:
    rows = [{"size": length(pairs.cell), "label": figure(pairs), **_rate(pairs)} for pairs in finding.by_cell]
    return bars(rows, "size", "Both places known to", INFERRED, "Unique home-work pairs, by cell size")


def _rate(rate: Rate) -> dict[str, float]:
    return {"rate": rate.rate, "low": rate.low, "high": rate.high}


def success_curves(entries: list[Entry], candidates: int) -> Markup:
    rows = [{"attack": e.label, "k": k, "rate": rate} for e in entries for k, rate in enumerate(e.curve, 1)]
    rows += [{"attack": "guessing", "k": k, "rate": k / candidates} for k in range(1, len(entries[0].curve) + 1)]
    names = list(dict.fromkeys(row["attack"] for row in rows))
    colours = [PALETTE[n % len(PALETTE)] for n in range(len(names) - 1)]
    dashes = [[[1, 0], [6, 3]][n // len(PALETTE) % 2] for n in range(len(names) - 1)]
    legend = alt.Legend(columns=3, symbolType="stroke", symbolSize=400)
    lines = (
        data(rows)
        .mark_line(strokeWidth=1.6)
        .encode(
            x=alt.X("k:Q", title="Candidates that the attacker checks", scale=alt.Scale(type="log", nice=False)),
            y=share(alt.Y, "rate", "True match among them"),
            color=alt.Color(
                "attack:N", scale=alt.Scale(domain=list(map(str, names)), range=[*colours, INK]), legend=legend
            ),
            strokeDash=alt.StrokeDash(
                "attack:N", scale=alt.Scale(domain=list(map(str, names)), range=[*dashes, [1, 3]]), legend=legend
            ),
        )
    )
    return to_svg(lines, "Success against the number of candidates", 240)


def bars(rows: list[dict[str, Any]], field: str, title: str | None, colour: str, label: str) -> Markup:
    """Rates with their intervals. Each row has `rate, low, high, label` and `field`."""
    base = data(rows).encode(
        x=alt.X(f"{field}:N", title=title, sort=[row[field] for row in rows], axis=alt.Axis(labelAngle=0))
    )
    layers = (
        base.mark_bar(color=colour, opacity=0.85, width=34).encode(y=share(alt.Y, "rate", None)),
        base.mark_rule(color=INK).encode(y="low:Q", y2="high:Q"),
        base.mark_text(dy=-8).encode(y="high:Q", text="label:N"),
    )
    return to_svg(alt.layer(*layers), label, 110)
