"""`tracerisk link` with default settings on every task, scored by a tool that shares no code with it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
from common import arguments, header, row, run_command

from tracerisk.compute.stats import calibration_error

PRESENT = {"twitter-foursquare": 0.31}
FEW = 100

parser = arguments(__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--only", default="*", help="a pattern of task names")
options = parser.parse_args()
scorer = options.data.parent / "tools" / "score_links.py"


def scores_of(files, seed, *words):
    release, background, key = files
    seconds, _ = run_command("link", release, background, *words, "--seed", seed, "--out", folder / "links.csv")
    scores = json.loads(subprocess.check_output([sys.executable, scorer, folder / "links.csv", key]))
    return scores["top1"], scores["top10"], scores["calibration_error"], seconds


def by_chance(links):
    """The calibration error that these probabilities would show on average if they were exactly right."""
    probability = pl.read_csv(links).filter(rank=1)["probability"].to_numpy()
    draws = np.random.default_rng(0).random((200, len(probability)))
    return mean(calibration_error(probability, draw < probability) for draw in draws)


def few_people(files, seed):
    """The task's three files, cut down to some of the key's pairs."""
    release, background, key = (pl.read_csv(file, infer_schema=False) for file in files)
    key = key.sample(FEW, seed=seed)
    release = release.join(key, left_on="id", right_on="release_id", how="semi")
    background = background.join(key, left_on="id", right_on="background_id", how="semi")
    paths = [folder / f"{name}.csv" for name in ("release", "background", "key")]
    for frame, path in zip((release, background, key), paths, strict=True):
        frame.write_csv(path)
    return paths


header(
    "Task",
    "Ranked first",
    "Top 10",
    "Calibration error",
    f"The same, for {FEW} people",
    "By chance",
    "Seconds",
)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for task in sorted((options.data / "linkage").glob(options.only)):
        files = [task / name for name in ("release.csv.gz", "background.csv.gz", "key.csv")]
        present = ("--present", PRESENT[task.name]) if task.name in PRESENT else ()
        runs = [scores_of(files, seed, *present) for seed in range(options.seeds)]
        *rates, seconds = map(mean, zip(*runs, strict=True))
        few = [
            (scores_of(few_people(files, seed), seed)[2], by_chance(folder / "links.csv"))
            for seed in range(options.seeds)
        ]
        row(task.name, *(f"{rate:.3f}" for rate in (*rates, *map(mean, zip(*few, strict=True)))), f"{seconds:.1f}")
