"""Murakami's protocol on both New York sets: known profiles are ranked for each anonymous trace."""

from datetime import timedelta

import numpy as np
import polars as pl
from common import arguments, header, row

from tracerisk.data.shards import Shards
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Hints, Resolution
from tracerisk.linkage.murakami.nmf_js import NmfJs
from tracerisk.linkage.murakami.profiles import ProfileAttack
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Wanted

PEOPLE, SIDE = 164, 20
TWO_CITIES = {"lat": (39.85, 40.95), "lon": (-75.3, -73.7)}
"""A box around New York and Philadelphia. The paper does not give its own."""
ATTACKS = ("nmf-js", "unfilled", "tensor-markov", "markov", "wyci", "multiscale")


class Unfilled(NmfJs):
    """The same divergence on the bare counts, which shows what the factorisation adds."""

    def learn(self, release, background):
        super().learn(release, background)
        self.cell_factors *= 0


def traces(frame):
    """Per person, one training trace (0) and nine later test traces (1 to 9) of ten locations each."""
    rows = []
    for (person,), records in frame.sort("id", "time").group_by("id", maintain_order=True):
        kept = []
        for time, lat, lon in records.select("time", "lat", "lon").iter_rows():
            wait = timedelta(days=30) if len(kept) == 10 else timedelta(minutes=30)
            if len(kept) < 100 and (not kept or time - kept[-1][0] > wait):
                kept.append((time, lat, lon))
        rows += [(person, n // 10, n % 10, *record) for n, record in enumerate(kept) if len(kept) == 100]
    table = pl.DataFrame(rows, ["person", "trace", "step", "time", "lat", "lon"], orient="row")
    people = table["person"].unique().sort()
    return table.filter(pl.col("person").is_in(people.sample(min(PEOPLE, len(people)), seed=0).implode()))


def gridded(axis, box):
    low, high = box[axis] if box else (pl.col(axis).min(), pl.col(axis).max())
    width = (high - low) / SIDE
    return (((pl.col(axis) - low) / width).floor().clip(0, SIDE - 1) + 0.5) * width + low


def all_scores(attack, release, background):
    """By background person and release person."""
    shards, everyone = Shards.of(release), np.tile(release.person, (background.people, 1))
    attack.fit(shards, background, Hints())
    found = attack.score(shards, background, Wanted(release.people, everyone))
    return np.take_along_axis(found.score, np.argsort(found.person, axis=1), axis=1)


def success(name, seed, profiles, tests):
    """The share of anonymous traces whose owner is first, and within the best third. Ties are averaged."""
    cells = Resolution("exact")
    attack = Unfilled(seed, cells) if name == "unfilled" else make_attack(name, seed, cells, strict=False)
    if isinstance(attack, ProfileAttack):
        scores = all_scores(attack, tests.local, profiles.local).T
    else:  # these model the release, so the profiles take its place
        scores = all_scores(attack, profiles.local, tests.local)
    owner = np.array([profiles.ids.index_of(own.split("-")[0] + "-0") for own in tests.ids])
    right = scores[np.arange(len(owner)), owner][:, None]
    above, tied = (scores > right).sum(axis=1), (scores == right).sum(axis=1)
    return [np.clip((listed - above) / tied, 0, 1).mean() for listed in (1, round(scores.shape[1] / 3))]


parser = arguments(__doc__)
parser.add_argument("--attacks", nargs="+", default=ATTACKS)
parser.add_argument("--seeds", type=int, default=3)
options = parser.parse_args()
header("Data, people", "Grid over", "Cells used", "Known, anonymous", *(f"`{name}`" for name in options.attacks))
for name in ("gowalla-nyc", "foursquare-nyc"):
    raw = traces(pl.read_csv(options.data / "checkins" / f"{name}.csv.gz", try_parse_dates=True))
    for area, box in (("two cities", TWO_CITIES), ("New York", None)):
        table = raw.with_columns(gridded("lat", box), gridded("lon", box), id=pl.format("{}-{}", "person", "trace"))
        for known, anonymous in ((10, 10), (1, 10), (1, 1)):
            parts = (
                table.filter(pl.col("trace") == 0, pl.col("step") < known),
                table.filter(pl.col("trace") > 0, pl.col("step") < anonymous),
            )
            profiles, tests = (read(part.select("id", "time", "lat", "lon")) for part in parts)
            cells = []
            for attack in options.attacks:
                if known == 1 and "markov" in attack:  # one location has no move
                    cells.append("")
                    continue
                first, third = np.mean([success(attack, seed, profiles, tests) for seed in range(options.seeds)], 0)
                cells.append(f"{first:.3f} / {third:.3f}")
            row(f"{name}, {len(profiles.ids)}", area, table.n_unique(["lat", "lon"]), f"{known}, {anonymous}", *cells)
