"""`tracerisk.unique` beside fastmob, in one process, each given the same frame."""

import numpy as np
import polars as pl
from common import arguments, header, row, timed
from fastmob import privacy

import tracerisk
from tracerisk.simulate import City, simulate_checkins

PEER = {
    "location": privacy.location_risk,
    "sequence": privacy.location_sequence_risk,
    "location-time": privacy.location_time_risk,
    "unique-location": privacy.unique_location_risk,
    "frequency": privacy.location_frequency_risk,
    "probability": privacy.location_probability_risk,
    "proportion": privacy.location_proportion_risk,
    "home-work": lambda frame, points, **targets: privacy.home_work_risk(frame, **targets),
}


def compare(name, frame, attack, points, targets=None):
    """With `targets`, fastmob scores only so many people, and its time is scaled up to everyone."""
    frame = frame.select(uid="id", datetime="time", lat="lat", lng="lon")
    ours, our_s = timed(lambda: tracerisk.unique(frame, attack, points), 7)
    people = frame["uid"].unique().sort()
    some = {"targets": people.sample(targets, seed=0).to_list()} if targets else {}
    theirs, their_s = timed(lambda: PEER[attack](frame, points, **some), 7 if attack == "home-work" else 1)
    their_s *= len(people) / len(theirs)
    both = theirs.select(id="uid", theirs="risk").join(ours, on="id")
    equal = f"{np.isclose(both['theirs'], both['risk']).mean():.2%}"
    row(
        name,
        attack,
        points,
        f"about {their_s:,.0f}" if targets else f"{their_s:.3g}",
        f"{our_s:.3f}",
        f"{their_s / our_s:,.1f}",
        equal,
    )


parser = arguments(__doc__)
parser.add_argument("--only", default=",".join(PEER), help="attacks, with commas")
options = parser.parse_args()
attacks = options.only.split(",")
gowalla = pl.read_csv(options.data / "checkins" / "gowalla-nyc.csv.gz", try_parse_dates=True)
first_20 = gowalla.group_by("id", maintain_order=True).head(20)

header("Data", "Attack", "Points", "fastmob, s", "tracerisk, s", "Times faster", "Same risk")
for attack in attacks:
    compare("gowalla-nyc, first 20", first_20, attack, 2)
if "location" in attacks:
    compare("gowalla-nyc, first 20", first_20, "location", 3)
    compare("gowalla-nyc, whole", gowalla, "location", 2, targets=200)
    compare("10,000 simulated", simulate_checkins(City.build(10_000)), "location", 2, targets=50)
