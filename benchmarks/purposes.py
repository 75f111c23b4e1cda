"""Trip purposes in Santiago, labels from names, price leakage on simulated rides, and the paper's size."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from common import arguments, header, row, run_command, timed

import tracerisk
from tracerisk.inference.purposes import models
from tracerisk.inference.purposes.features import TripContext, prices, table_three
from tracerisk.io.options import ReadOptions
from tracerisk.io.trips import read_quotes, read_trips, trip_table
from tracerisk.simulate import City, simulate_rides
from tracerisk.text.purposes import by_keywords, purposes_of


def evaluated(*files, **options):
    reports = []
    tracerisk.purpose(*files, evaluated=reports.append, **options)
    return reports[0].finding


def santiago(options):
    folder = options.data / "trips"
    test, train = (pl.read_csv(folder / f"santiago-{part}.csv.gz") for part in ("test", "train"))
    context = {"pois": folder / "santiago-pois.csv.gz", "transit": folder / "santiago-gtfs"}
    header("Model", "Riders", "Accuracy", "Macro-F1", "Seconds")

    def measure(label, model, hidden=()):
        found, seconds = timed(lambda: evaluated(test.drop(hidden), train.drop(hidden), model=model, **context))
        riders = "no" if hidden or model != "boosted" else "yes"
        row(label, riders, f"{found.rate:.3f}", f"{found.macro_f1:.3f}", f"{seconds:.0f}")

    measure("`boosted`", "boosted")
    measure("`boosted`", "boosted", ["rider"])
    measure("`ann`", "ann")
    measure("`crossed`", "crossed")
    with patch.object(models, "CROSSED", models.CROSSED_AS_PUBLISHED):
        measure("`crossed`, on the paper's schedule", "crossed")


def names(options):
    table = pl.read_csv(options.data / "text" / "place-names.csv.gz").drop_nulls().unique("name", maintain_order=True)
    table = (
        table.with_columns(truth=by_keywords(table["category"])).drop_nulls().sample(fraction=1, shuffle=True, seed=0)
    )
    test, train = table.head(len(table) // 5), table.tail(-(len(table) // 5))
    finders = {"Keywords": (None, None), "Light model": (train, None)} | (
        {options.model: (train, options.model)} if options.model else {}
    )
    header(f"Labeller, on {len(test):,} held-out names", "Labelled", "Right", "Seconds")
    for label, settings in finders.items():
        found, seconds = timed(lambda: purposes_of(test["name"], *settings))  # noqa: B023
        row(
            label,
            f"{found.count() / len(test):.3f}",
            f"{(found == test['truth']).sum() / len(test):.3f}",
            f"{seconds:.0f}",
        )


def leakage(options):
    header("Price effect", "Case", "Against", "Mean gain", "Seeds whose interval is above zero", "Or covers zero")
    for effect, seeds in ((1, 5), (0, options.seeds)):
        runs = []
        for seed in range(seeds):
            trips, quotes = simulate_rides(City.build(3_000, seed), 8_000, 200_000, days=4, price_effect=effect)
            asked = pl.col("rider").str.slice(1).cast(int) % 2 == 0
            runs.append(evaluated(trips.filter(asked), trips.filter(~asked), prices=quotes, seed=seed).price_leakage)
        for leaks in zip(*runs, strict=True):
            gain, low, high = np.array([list(vars(leak.overall).values()) for leak in leaks]).T
            row(
                "planted" if effect else "none",
                leaks[0].case,
                leaks[0].against,
                f"{gain.mean():+.3f}",
                f"{np.sum(low > 0)} of {seeds}",
                f"{np.sum((low <= 0) & (high >= 0))} of {seeds}",
            )


def size(options):
    city, rng = City.build(100_000), np.random.default_rng(0)
    trips, quotes = simulate_rides(city, 759_033, 3_600_000, days=60)
    trips = trips.drop("multiplier")
    pois = city.pois().with_columns(
        category=pl.format("kind {}", pl.Series(city.category + 10 * (rng.random(len(city.venue)) < 0.3)) % 14)
    )
    stops = city.pois().filter(category="station").select("lat", "lon", stop_id=pl.int_range(pl.len()))
    with tempfile.TemporaryDirectory() as name:
        files = {part: Path(name, f"{part}.csv") for part in ("trips", "train", "prices", "pois", "transit")}
        asked = pl.col("rider").str.slice(1).cast(int) % 5 == 0
        for file, table in zip(
            files.values(), (trips.filter(asked), trips.filter(~asked), quotes, pois, stops), strict=True
        ):
            table.write_csv(file)
        read, log = trip_table(read_trips(trips, ReadOptions())), read_quotes(quotes, ReadOptions())
        sources = TripContext(pois, stops.with_columns(stop="stop_id", line=pl.col("stop_id") // 20, rail=False))
        features, seconds = timed(lambda: table_three(read, sources) | prices(read, log))
        header(
            f"{len(trips):,} simulated trips, {len(quotes):,} quotes, {len(pois):,} PoIs", "Seconds", "Peak memory, GB"
        )
        row(f"Table III, {len(features)} features", f"{seconds:.0f}", "")
        del features
        words = [word for part, file in list(files.items())[1:] for word in (f"--{part}", file)]
        for model in ("boosted", "crossed"):
            seconds, memory = run_command(
                "purpose", files["trips"], *words, "--model", model, "--out", Path(name, "out.csv"), "--report", name
            )
            row(f"`{model}`, files to report", f"{seconds:.0f}", f"{memory:.1f}")


PARTS = {part.__name__: part for part in (santiago, names, leakage, size)}
parser = arguments(__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--model", help="a language model that is on this machine, to fine-tune on the names")
parser.add_argument("--seeds", type=int, default=20)
chosen = parser.parse_args()
for part in chosen.only:
    PARTS[part](chosen)
    print()
