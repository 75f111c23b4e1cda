"""The frontier of risk and utility, what a naive attacker misses, an independent check of advice, and speed."""

import tempfile
from pathlib import Path

import polars as pl
from common import arguments, header, row, run_command, timed

import tracerisk
from tracerisk.protection.recipe import Recipe
from tracerisk.simulate import City, simulate_checkins

ASKED, KNOWN = 500, 4


def plain_attack(raw, protected, id_map, attack):
    """The share found from four raw visits by `link`, which is not told the recipe. It shares nothing with `advise`."""
    shuffled = raw.sample(fraction=1, shuffle=True, seed=0).filter(pl.len().over("id") >= KNOWN)
    shuffled = shuffled.filter(pl.col("id").is_in(id_map["old_id"].implode()))
    known = shuffled.filter(pl.col("id").is_in(shuffled["id"].unique().sort().shuffle(0).head(ASKED).implode()))
    known = known.group_by("id", maintain_order=True).head(KNOWN)
    links = tracerisk.link(protected, known, attack=attack, top=1, several_ids=True)
    right = links.join(id_map, left_on=["background_id", "release_id"], right_on=["old_id", "new_id"])
    return len(right) / known["id"].n_unique()


def frontier(options):
    for name in ("gowalla", "foursquare"):
        raw = pl.read_csv(options.data / "checkins" / f"{name}-nyc.csv.gz", schema_overrides={"id": pl.String})
        for max_risk in options.max_risk:
            with tempfile.TemporaryDirectory() as folder:
                advised(name, raw.drop("venue", strict=False), max_risk, Path(folder), max_risk == options.max_risk[0])


def advised(name, raw, max_risk, folder, with_table):
    ids, text = folder / "ids.csv", {"old_id": pl.String}
    advice, seconds = timed(lambda: tracerisk.advise(raw, max_risk, out=folder, id_map=ids))
    print(f"\n{name} under {max_risk}: {seconds:.0f} s. {advice.command}\n", flush=True)
    if advice.recommended:
        files = folder / "protected.csv", pl.read_csv(ids, schema_overrides=text)
        rates = {attack: round(plain_attack(raw, *files, attack), 3) for attack in ("multiscale", "wyci", "nflx")}
        print(f"Recommended at {advice.recommended.risk:.3f}. Independent attacks on its file: {rates}\n", flush=True)
    if with_table:
        header("Settings", "Utility", "Informed attacker", "WYCI")
        for option in (own for own in advice.options if own.on_frontier and own.rates):
            files = (
                tracerisk.protect(raw, **option.settings, new_ids_only=True, id_map=ids),
                pl.read_csv(ids, schema_overrides=text),
            )
            rates = (option.utility, option.rates["exact"], plain_attack(raw, *files, "wyci"))
            row(Recipe(**option.settings).label, *(f"{rate:.2f}" for rate in rates))


def speed(options):
    with tempfile.TemporaryDirectory() as folder:
        raw = simulate_checkins(City.build(100_000), 100)
        raw.write_csv(file := Path(folder, "raw.csv"))
        header(f"`protect`, {len(raw):,} simulated records", "Seconds", "Peak memory, GB")
        for words in (
            "--grid 1km --time 1h",
            "--noise 200m --rotate 1w",
            "--grid 1km --time 1d --min-crowd 10 --max-records 50",
            "--hide-anchors 250m",
            "--aggregate --exact",
            "--aggregate",
            "--synthetic",
        ):
            seconds, memory = run_command("protect", file, *words.split(), "--out", Path(folder, "out.csv"))
            row(f"`{words}`", f"{seconds:.0f}", f"{memory:.1f}")


PARTS = {part.__name__: part for part in (speed, frontier)}
parser = arguments(__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--max-risk", type=float, nargs="+", default=[0.05])
chosen = parser.parse_args()
for part in chosen.only:
    PARTS[part](chosen)
