"""Fit the two tables of tuned weights again, and set the result beside the shipped one on data not fitted on."""

import logging
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
from common import arguments, header, row
from sklearn.linear_model import LogisticRegression

from tracerisk.compute.draws import Draws
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import VisitOrder
from tracerisk.io.reader import read
from tracerisk.linkage.multiscale import keys, queries, search
from tracerisk.linkage.multiscale.attack import Multiscale
from tracerisk.linkage.shortlist import Wanted
from tracerisk.linkage.training.plan import training_tasks
from tracerisk.linkage.training.regimes import OVERLAPPING
from tracerisk.linkage.training.rounds import RealTask
from tracerisk.text import mentions
from tracerisk.text.gazetteer import world_gazetteer

QUERIES = 1_500


def simulated_tasks(data, seed):
    """Of every regime, on both sets of check-ins, with four known visits."""
    tasks = []
    for name in ("gowalla", "foursquare"):
        people = read(data / "checkins" / f"{name}-nyc.csv.gz").local
        known = VisitOrder.of(people, Draws(seed), grouped=False).known(4)
        real = RealTask.of(Shards.of(people), known)
        made = training_tasks(real, OVERLAPPING, QUERIES, Draws(seed), most_rounds=1)
        tasks += [replace(task, release=task.release.held()) for task, _ in made]
    return tasks


def listed_share(scales, tasks):
    """The share of the matches that are in the release and on the shortlist."""
    lattices = [(scales[keys.SCALES.index(scale)], shift) for scale, shift in keys.LATTICES]
    odds = np.array([scale.prior_odds for scale, _ in lattices])
    attack, hits = Multiscale(), []
    with patch.object(queries, "LATTICES", lattices), patch.object(search, "_PRIOR_ODDS", odds):
        for task in tasks:
            _, found = attack.shortlist(task.release, attack.describe(task.background), Wanted(1))
            hits.append((found.person == task.truth[:, None]).any(axis=1)[task.release.holds(task.truth)])
    return np.concatenate(hits).mean()


def scales(options):
    """Coordinate ascent: each value is halved and doubled in turn, and a gain is kept."""
    fitting, held_out = (simulated_tasks(options.data, seed) for seed in (0, 1))
    fitted = list(keys.SCALES)
    best = listed_share(fitted, fitting)
    for n in list(range(len(fitted))) * options.passes:
        for name, factor in (("weight", 2), ("weight", 0.5), ("prior_odds", 2), ("prior_odds", 0.5)):
            tried = fitted.copy()
            tried[n] = replace(fitted[n], **{name: factor * getattr(fitted[n], name)})
            if (share := listed_share(tried, fitting)) > best:
                fitted, best = tried, share
    header("Cube, m", "Bin, s", "Weight", "Fitted again", "Prior odds", "Fitted again")
    for shipped, own in zip(keys.SCALES, fitted, strict=True):
        row(shipped.cube_m, shipped.bin_s, shipped.weight, own.weight, shipped.prior_odds, own.prior_odds)
    shares = [listed_share(own, held_out) for own in (keys.SCALES, fitted)]
    print(f"\nOn the shortlist, in other tasks: {shares[0]:.3f} as shipped, {shares[1]:.3f} fitted again.\n")


def mention_weights(options):
    """Those without a named-entity model. An occurrence is a place if the key has its words for that post."""
    posts = pl.read_csv(options.data / "text" / "posts.csv.gz")
    key = pl.read_csv(options.data / "text" / "posts-key.csv")
    found = mentions.occurrences(posts["text"], world_gazetteer()).with_columns(entity=pl.lit("unasked"))
    found = found.hstack(posts.select("id", "text")[found["post"]])
    words = pl.col("text").str.slice("start", pl.col("stop") - pl.col("start")).str.to_lowercase()
    named = set(key.select("id", pl.col("mention").str.to_lowercase().str.strip_chars("#")).rows())
    is_place = np.array([own in named for own in found.select("id", words).rows()])
    signals = found.select(**{name: own.cast(pl.Float64) for name, own in mentions.signals().items()})
    table, is_fitted = signals.to_numpy(), (found["id"] < "8").to_numpy()
    fitted = LogisticRegression(fit_intercept=False, max_iter=1_000).fit(table[is_fitted], is_place[is_fitted]).coef_[0]
    shipped = np.array([mentions.WEIGHTS[name][0] for name in signals.columns])
    header("Signal", "Shipped", "Fitted again")
    for name, *weights in zip(signals.columns, shipped, fitted, strict=True):
        row(name, *(f"{weight:.1f}" for weight in weights))
    truth = is_place[~is_fitted]
    accepted = [table[~is_fitted] @ weights > 0 for weights in (shipped, fitted)]
    f1 = [2 * np.sum(own & truth) / (own.sum() + truth.sum()) for own in accepted]
    print(f"\nF1 per occurrence, in the other posts: {f1[0]:.3f} as shipped, {f1[1]:.3f} fitted again.\n")


PARTS = {"mentions": mention_weights, "scales": scales}
parser = arguments(__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--passes", type=int, default=1)
chosen = parser.parse_args()
logging.disable(logging.WARNING)
for part in chosen.only:
    PARTS[part](chosen)
