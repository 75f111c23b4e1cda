"""DPLink's experiments on twitter-foursquare: the table of ten methods under three protocols, and its studies.

A piece is one person's day with three or more records. Each Twitter piece of a person who has pieces in both
services is a trial, and 70% of the people or pieces are known pairs, for training and validation.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from common import arguments, header, row, timed

from tracerisk.assembly import build_traces
from tracerisk.index import number
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.dplink.attack import Dplink
from tracerisk.linkage.lineup import lineups
from tracerisk.linkage.metrics import Standing
from tracerisk.linkage.neural.settings import DEFAULT, PARTS
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Wanted
from tracerisk.periods import Timeline
from tracerisk.shards import Shards
from tracerisk.simulate import City, simulate_checkins
from tracerisk.tasks import NOBODY, Task
from tracerisk.traces import DAY_S, Traces

PAPER = {"hist": 0.166, "msq": 0.170, "pois": 0.165, "lrcf": 0.157, "nflx": 0.197, "gkr-kde": 0.226, "wyci": 0.307,
         "t2vec": 0.189, "tuler": 0.324, "dplink": 0.449}  # fmt: skip
PROTOCOLS = ("paper", "public code", "clean")
PLAIN = replace(DEFAULT, matcher=False, longest=32, epochs=20)
"""The published figure is without the matcher."""


@dataclass
class Trials:
    release: Shards
    everything: Traces
    known: Task
    warm_up: Traces
    queries: Traces
    truth: np.ndarray
    wanted: Wanted
    pois: pl.DataFrame = None


def pieces(traces):
    """The pieces as traces, and the person of each."""
    day, first = number(traces.owner, traces.time_s // DAY_S)
    long = traces.keep(np.bincount(day)[day] >= 3)
    cut, days = build_traces(day[np.bincount(day)[day] >= 3], **long.columns())
    return cut, traces.spread(traces.person)[first[days]]


def trials(people, background, key, protocol, seed):
    rng = np.random.default_rng(seed)
    (theirs, their_person), (ours, our_person) = pieces(people), pieces(background)
    # A linked person keeps one piece in the release, so that each trial has one right answer.
    order = rng.permutation(theirs.people)
    piece_of = np.full(people.people + 1, NOBODY)
    piece_of[their_person[order]] = order
    truth = piece_of[key[our_person]]
    release = theirs.select(np.flatnonzero(~np.isin(their_person, key) | np.isin(theirs.person, truth)))
    if protocol == "clean":
        release, truth = people, np.where(truth != NOBODY, key[our_person], NOBODY)
    lots = (
        rng.random(ours.people)
        if protocol == "public code"
        else (rng.permutation(background.people) / background.people)[our_person]
    )
    linked = truth != NOBODY
    cut = np.quantile(lots[linked] if protocol == "public code" else np.unique(lots[linked]), 0.7)
    known, tested = np.flatnonzero(linked & (lots < cut)), np.flatnonzero(linked & (lots >= cut))
    unseen = [] if protocol == "public code" else our_person[tested]
    warm_up = background.select(np.flatnonzero(~np.isin(background.person, unseen)))
    shards, queries = Shards.of(release), ours.select(tested)
    wanted = Wanted(100) if protocol == "clean" else Wanted(32, lineups(shards, queries, truth[tested], 32, seed))
    return Trials(
        shards,
        ours,
        Task.of(shards, [replace(ours.select(known), person=truth[known])]),
        warm_up,
        queries,
        truth[tested],
        wanted,
    )


def fitted(method, task, seed, settings=PLAIN):
    attack = make_attack(method, seed)
    if attack.trained:
        attack.settings = settings
    if isinstance(attack, Dplink):
        attack.warm_up_source = task.warm_up
    attack.fit(task.release, task.everything, Hints(known_pairs=task.known, pois=task.pois))
    return attack


def standing(attack, task, queries=None):
    found = attack.score(task.release, queries or task.queries, task.wanted)
    return Standing.of(found, task.truth, task.release.people if task.wanted.among is None else 32)


def main_table(source, seeds):
    methods = {name: (name, PLAIN) for name in ("multiscale", *PAPER)} | {
        "dplink + matcher": ("dplink", replace(PLAIN, matcher=True))
    }
    for protocol in PROTOCOLS:
        tasks = [trials(*source, protocol, seed) for seed in range(seeds)]
        print(f"\n{protocol}: {np.mean([task.queries.people for task in tasks]):.0f} trials a seed\n")
        header("Method", "HP@5", "Spread over seeds", "HP@10", "nDCG", "MRR", "Published HP@5", "Training, s")
        for label, (method, settings) in methods.items():
            runs = []
            for seed, task in enumerate(tasks):
                attack, seconds = timed(lambda: fitted(method, task, seed, settings))  # noqa: B023
                own = standing(attack, task)
                runs.append(
                    [
                        *(
                            m.mean()
                            for m in (own.hit_precision(5), own.hit_precision(10), own.ndcg(), own.reciprocal_rank())
                        ),
                        seconds,
                    ]
                )
            (first, *others, seconds), spread = np.mean(runs, axis=0), np.std(runs, axis=0)[0]
            row(
                label,
                f"{first:.3f}",
                f"{spread:.3f}",
                *(f"{one:.3f}" for one in others),
                PAPER.get(label, ""),
                f"{seconds:.0f}",
            )


def with_noise(queries, share, rng):
    """That share of the queries have one record moved to another record's place; and which records."""
    moved = (queries.offsets[:-1] + rng.integers(queries.counts))[rng.random(queries.people) < share]
    source = np.arange(queries.records)
    source[moved] = rng.integers(queries.records, size=len(moved))
    return replace(queries, lat=queries.lat[source], lon=queries.lon[source]), np.isin(
        np.arange(queries.records), moved
    )


@torch.no_grad()
def attention(attack, task, rng):
    """The selector's weight on each kind of query record in true pairs, where an even spread would be 1."""
    queries, noisy = with_noise(task.queries, 1, rng)
    matches = task.release.gather(task.truth)
    ours = attack.vocabulary.encode(queries).padded(attack.device)
    theirs = attack.vocabulary.encode(matches.select(matches.find(task.truth))).padded(attack.device)
    weights = attack.model.selector(attack.model.encode(*ours), attack.model.encode(*theirs))[1][ours[1]].cpu().numpy()
    shared = (ours[0][:, :, None, 0] == theirs[0][:, None, :, 0]).any(dim=2)[ours[1]].cpu().numpy()
    weights *= queries.spread(queries.counts)
    kinds = {"shared place": shared & ~noisy, "other": ~shared & ~noisy, "noisy": noisy}
    return {name: weights[kind].mean() if kind.any() else np.nan for name, kind in kinds.items()}


def studies(source, seeds):
    variants = {
        "Default": {},
        "No warm-up": {"carried": ()},
        **{
            f"Warm-up without the {part.replace('_', ' ')}": {
                "carried": tuple(set(PARTS) - {part}),
                "attention": "general",
            }
            for part in PARTS
        },
        **{f"Embedding dropout {rate}": {"embedding_dropout": rate} for rate in (0, 0.3)},
        **{f"Dropout {rate}": {"dropout": rate} for rate in (0, 0.5)},
        **{
            f"{cell.upper()}, {kind} attention": {"recurrent": cell, "attention": kind}
            for cell in ("gru", "lstm")
            for kind in ("dot", "general", "mlp")
            if (cell, kind) != ("gru", "dot")
        },
        "Mean pooling": {"pooling": "mean"},
    }
    tasks, rng, extra = [trials(*source, "paper", seed) for seed in range(seeds)], np.random.default_rng(0), {}
    print()
    header("Study, paper protocol", "HP@5")
    for label, changes in variants.items():
        attacks = [fitted("dplink", task, seed, replace(PLAIN, **changes)) for seed, task in enumerate(tasks)]
        row(
            label,
            f"{np.mean([standing(*pair).hit_precision(5).mean() for pair in zip(attacks, tasks, strict=True)]):.3f}",
        )
        for attack, task in zip(attacks, tasks, strict=True) if not changes else ():
            figures = {
                f"Attention to {kind} records (even is 1)": weight
                for kind, weight in attention(attack, task, rng).items()
            }
            for share in (0.2, 0.5, 1):
                figures[f"A noisy record in {share:.0%} of queries"] = (
                    standing(attack, task, with_noise(task.queries, share, rng)[0]).hit_precision(5).mean()
                )
            turn = np.arange(task.queries.records) - task.queries.spread(task.queries.offsets[:-1])
            for step in (2, 3):
                figures[f"Queries sampled at 1 record in {step}"] = (
                    standing(attack, task, task.queries.keep(turn % step == 0)).hit_precision(5).mean()
                )
            for name, figure in figures.items():
                extra.setdefault(name, []).append(figure)
    for name, figures in extra.items():
        row(name, f"{np.nanmean(figures):.3f}")


def poi_study(seeds):
    city = City.build(500, seed=3)
    traces = read(simulate_checkins(city, 30)).local
    earlier, later = Timeline.of(Shards.of(traces)).split()
    release, ours = Shards.of(later.cut(traces)), earlier.cut(traces)
    ours = ours.select(np.flatnonzero(release.holds(ours.person)))
    cut = int(0.7 * ours.people)
    known, queries = ours.select(np.arange(cut)), ours.select(np.arange(cut, ours.people))
    wanted = Wanted(32, lineups(release, queries, queries.person, 32, 0))
    task = Trials(release, ours, Task.of(release, [known]), release.parts[0], queries, queries.person, wanted)
    print()
    header("PoI encoding, simulated city", "HP@5")
    for encoding in (None, "multi-hot", "probability", "tf-idf"):
        task.pois, settings = city.pois() if encoding else None, replace(PLAIN, poi_encoding=encoding or "multi-hot")
        runs = [standing(fitted("dplink", task, seed, settings), task) for seed in range(seeds)]
        row(encoding or "none", f"{np.mean([run.hit_precision(5).mean() for run in runs]):.3f}")


parser = arguments(__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--study-seeds", type=int, default=2)
options = parser.parse_args()
folder = options.data / "linkage" / "twitter-foursquare"
foursquare, twitter = read(folder / "release.csv.gz"), read(folder / "background.csv.gz")
source = (foursquare.local, twitter.local, read_pairs(folder / "key.csv", twitter, foursquare))
if options.seeds:
    main_table(source, options.seeds)
if options.study_seeds:
    studies(source, options.study_seeds)
    poi_study(options.study_seeds)
