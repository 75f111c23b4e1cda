"""Places in real tweets, the speed of finding them, and linkage from simulated posts.

Ten check-ins per person are held out of gowalla-nyc and become posts of Ohka's five kinds: 50% name the venue on
the spot, 15% name it days later, 15% name someone else's venue, 10% are ambiguous (half true), and 10% use a
place's name for something that is no place.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import arguments, header, row, run_command, timed

import tracerisk

HERE, EARLIER, WISH, UNCLEAR, NO_PLACE = (
    ["Lunch at {} with the team", "I'm at {}", "{} is packed right now", "finally made it to {}!"],
    ["Still thinking about {} last week", "We went to {} the other day"],
    ["I wish I could go to {}", "Has anyone tried {}?"],
    ["{}, what a day", "Thinking of {}"],
    [
        "Michael Jordan is the greatest",
        "Reading a new book by Jack London",
        "My mobile died again",
        "Paris Hilton is on TV",
    ],
)


def places(data, model):
    header("Finder", "Posts", "Precision", "Recall", "F1", "Within 161 km")
    posts, key = pl.read_csv(data / "text" / "posts.csv.gz"), pl.read_csv(data / "text" / "posts-key.csv")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("found.csv", "key.csv")]
        for name in (None, model) if model else (None,):
            found = tracerisk.geoparse(posts, ner_model=name)
            # The weights were fitted on the posts whose id starts with 0 to 7.
            for label, chosen in (("all", pl.lit(True)), ("not fitted on", pl.col("id") >= "8")):
                for table, file in zip((found, key), files, strict=True):
                    table.filter(chosen).write_csv(file)
                scores = json.loads(
                    subprocess.check_output([sys.executable, data.parent / "tools" / "score_places.py", *files])
                )
                row(name or "core", label, *(f"{scores[n]:.3f}" for n in ("precision", "recall", "f1", "within_161km")))
        many = pl.concat([posts] * 300).with_columns(id=pl.int_range(pl.len()) // 100)
        many.write_csv(files[0])
        posts.head(10).write_csv(files[1])
        function = timed(lambda: tracerisk.geoparse(many))[1]
        command, start_up = (run_command("geoparse", file, "--out", Path(folder, "out.csv"))[0] for file in files)
    print(f"\nPosts a second: {len(many) / command:,.0f} by command, {len(many) / function:,.0f} by function.")
    print(f"Ten posts: {start_up:.1f} s.\n")


def linkage(data):
    rng = np.random.default_rng(0)
    venues = pl.read_csv(data / "checkins" / "gowalla-nyc-venues.csv.gz")
    frame = pl.read_csv(data / "checkins" / "gowalla-nyc.csv.gz", try_parse_dates=True).sample(
        fraction=1, shuffle=True, seed=0
    )
    moved = (pl.int_range(pl.len()).over("id") < 10) & (pl.len().over("id") >= 20)
    release, known = (
        frame.filter(~moved),
        frame.filter(moved).join(venues.select("venue", "name"), on="venue", maintain_order="left"),
    )
    kind = rng.choice(5, len(known), p=[0.5, 0.15, 0.15, 0.1, 0.1])
    true = (kind < 2) | ((kind == 3) & (rng.random(len(known)) < 0.5))
    names = known["name"].gather(np.where(true, np.arange(len(known)), rng.integers(len(known), size=len(known))))
    texts = [
        rng.choice((HERE, EARLIER, WISH, UNCLEAR, NO_PLACE)[k]).format(name)
        for k, name in zip(kind, names, strict=True)
    ]
    delay = pl.duration(seconds=pl.Series(((kind == 1) * rng.uniform(1, 10, len(known)) * 86_400).astype(int)))
    posts = known.select("id", time=pl.col("time") + delay, text=pl.Series(texts))
    backgrounds = {
        "Text of all posts": posts,
        "Coordinates of the truthful posts": known.with_columns(posts["time"]).filter(true).drop("name"),
        "Coordinates of all ten check-ins": known.drop("name"),
    }
    people = known["id"].n_unique()
    header(f"Background, {people:,} people", "`multiscale` first", "`dual` first")
    for label, background in backgrounds.items():
        links = (
            tracerisk.link(release, background, attack=name, top=1, gazetteer=venues) for name in ("multiscale", "dual")
        )
        row(label, *(f"{(own['background_id'] == own['release_id']).sum() / people:.3f}" for own in links))


parser = arguments(__doc__)
parser.add_argument("--model", help="a named-entity model that is on this machine")
parser.add_argument("--only", choices=["places", "linkage"])
options = parser.parse_args()
if options.only != "linkage":
    places(options.data, options.model)
if options.only != "places":
    linkage(options.data)
