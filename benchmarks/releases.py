"""The error of each form of release by the data folder's own scorer, and how often private counts' margins hold."""

import runpy

import numpy as np
import polars as pl
from common import RELEASES, arguments, header, row

import tracerisk
from tracerisk.data.activity import Activity
from tracerisk.io.reader import read
from tracerisk.protection.counts.geography import Squares

FORMS = {
    "Exact, 20 people": {"aggregate": True, "exact": True},
    "Private": {"aggregate": True},
    "Synthetic": {"synthetic": True},
}


def covered(counts, activity, kind):
    """The share of the rows whose true count lies within their margin."""
    squares = Squares()
    ends = {"": np.arange(len(activity.lat))} if kind == "visit" else {"": activity.start, "end_": activity.end}
    atoms = squares.atoms(activity.lat, activity.lon)
    hits = []
    rows = counts.filter(kind=kind).with_columns(pl.col("hour").fill_null(0), pl.col("hours").fill_null(24))
    for (side_m, hours), own in rows.group_by("cell_m", "hours"):
        level = squares.level_of(side_m)
        true = {f"{end}area": squares.areas(atoms[records], level) for end, records in ends.items()}
        true["hour"] = activity.hour[ends[""]].astype(int) // hours * hours
        areas = {
            f"{end}area": squares.areas(squares.atoms(own[f"{end}lat"].to_numpy(), own[f"{end}lon"].to_numpy()), level)
            for end in ends
        }
        own = own.with_columns(**areas).join(pl.DataFrame(true).group_by(*true).len(), on=list(true), how="left")
        hits += ((own["records"] - own["len"].fill_null(0)).abs() <= own["margin"]).to_list()
    return np.mean(hits)


parser = arguments(__doc__)
parser.add_argument("--runs", type=int, default=3, help="of each private form")
options = parser.parse_args()
scorer = runpy.run_path(options.data.parent / "tools" / "score_release.py")
header(
    "Data", "Form", "`error`", "Worst run", "Halves", "`total`", "`range`", "`variety`", "Margins hold: visits, flows"
)
for name, (file, scoring) in RELEASES.items():
    raw = scorer["read"](options.data / file)
    for form, settings in FORMS.items():
        tables = [tracerisk.protect(raw, **settings) for _ in range(1 if "exact" in settings else options.runs)]
        scores = pl.DataFrame([scorer["score"](raw, table, **scoring) for table in tables])
        worst = (f"{scores[column].max():.2f}" if column in scores else "" for column in ("total", "range", "variety"))
        margins = ""
        if form == "Private":
            activity = Activity.of(read(raw).local)
            shares = (np.mean([covered(table, activity, kind) for table in tables]) for kind in ("visit", "flow"))
            margins = ", ".join(f"{share:.0%}" for share in shares)
        errors = (f"{value:.3f}" for value in (scores["error"].mean(), scores["error"].max(), scores["halves"][0]))
        row(name, form, *errors, *worst, margins)
