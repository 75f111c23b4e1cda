"""DPLink's experiments on twitter-foursquare: its table of methods under three protocols, and its studies.

A piece is one person's day with three or more records. Each Twitter piece of a person who has pieces in both
services is a trial. A seed splits the people, or the pieces, into three folds, and tests each after training on the
other two. Every trial meets several draws of its true piece and of its rivals.

The defaults give the manual's figures. Every protocol and study with three seeds takes about two hundred trainings.
"""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from unittest.mock import patch

import numpy as np
import torch
from common import arguments, header, row, timed

from tracerisk.assembly import build_traces
from tracerisk.compute.index import factorize
from tracerisk.compute.kernels import THREADS
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import NOBODY, Task
from tracerisk.data.traces import DAY_S, Traces
from tracerisk.io.pairs import read_pairs
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Hints
from tracerisk.linkage.dplink.attack import Dplink
from tracerisk.linkage.lineup import lineups
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.neural import training
from tracerisk.linkage.neural.settings import DPLINK, DPLINK_AS_PUBLISHED, PARTS
from tracerisk.linkage.registry import make_attack
from tracerisk.linkage.shortlist import Wanted

PUBLISHED = {
    "hist": 0.166, "msq": 0.170, "pois": 0.165, "lrcf": 0.157, "nflx": 0.197, "gkr-kde": 0.226, "wyci": 0.307,
    "t2vec": 0.189, "tuler": 0.324, "dplink, as published": 0.449,
}  # fmt: skip
OURS = ("dplink", "multiscale")
METHODS = (*OURS, *PUBLISHED)
PATIENT = "dplink, as published, patient"
"""The published network learns so slowly that the usual rule stops it early. This one takes 6,000 steps a stage."""
MAIN = {
    "dplink, as published": DPLINK_AS_PUBLISHED,
    PATIENT: replace(DPLINK_AS_PUBLISHED, most_steps=6_000, epochs=10_000),
    "dplink": DPLINK,
}
STUDIES = {
    "No warm-up": {"carried": ()},
    **{
        f"Warm-up without the {part.replace('_', ' ')}": {"carried": tuple(own for own in PARTS if own != part)}
        for part in PARTS
        if part != "selector"  # with dot attention, it has no weights
    },
    "With the matcher": {"matcher": True},
    "No coarser cells": {"coarser_cells": False},
    "No likeness in the comparator": {"likeness": False},
    "No embedding dropout": {"embedding_dropout": 0},
    "Width 50": {"width": 50},
    "LSTM": {"recurrent": "lstm"},
    "General attention": {"attention": "general"},
    "MLP attention": {"attention": "mlp"},
}
SETTINGS = MAIN | {label: replace(DPLINK, **changes) for label, changes in STUDIES.items()}
PROTOCOLS = ("paper", "public code", "clean")
FOLDS, DRAWS, CANDIDATES = 3, 5, 32


@dataclass(frozen=True)
class Service:
    people: Traces
    least: int = 3

    @cached_property
    def _cut(self):
        traces = self.people
        day, first = factorize(traces.owner, traces.local_s // DAY_S)
        long = np.bincount(day)[day] >= self.least
        pieces, days = build_traces(day[long], **traces.keep(long).columns())
        return pieces, traces.spread(traces.person)[first[days]]

    @property
    def pieces(self):
        return self._cut[0]

    @property
    def person(self):
        """Per piece."""
        return self._cut[1]


@dataclass(frozen=True)
class Data:
    foursquare: Service
    twitter: Service
    key: np.ndarray

    @cached_property
    def trials(self):
        return np.flatnonzero(np.isin(self.key[self.twitter.person], self.foursquare.person))

    def draw(self, rng):
        """A release in which each linked person has one piece, and that piece for every Twitter piece."""
        pieces, person = self.foursquare.pieces, self.foursquare.person
        order = rng.permutation(pieces.people)
        piece_of = np.full(self.foursquare.people.people + 1, NOBODY)
        piece_of[person[order]] = order
        kept = ~np.isin(person, self.key) | np.isin(pieces.person, piece_of)
        return Shards.of(pieces.select(np.flatnonzero(kept))), piece_of[self.key[self.twitter.person]]


@dataclass(frozen=True)
class Fold:
    data: Data
    protocol: str
    seed: int
    number: int

    @cached_property
    def tested(self):
        data = self.data
        unit = data.trials if self.protocol == "public code" else data.twitter.person[data.trials]
        units, which = np.unique(unit, return_inverse=True)
        return data.trials[np.random.default_rng(self.seed).permutation(len(units))[which] % FOLDS == self.number]

    @cached_property
    def training(self):
        """The Twitter accounts, without the tested people or, in the public code, without the tested days."""
        twitter = self.data.twitter
        people = twitter.people
        if self.protocol != "public code":
            return people.select(np.flatnonzero(~np.isin(people.person, twitter.person[self.tested])))
        tested = twitter.pieces.select(self.tested)
        return people.keep(~np.isin(people.time_s, tested.time_s))

    @property
    def known(self):
        match = self.data.key[self.training.person]
        linked = replace(self.training.select(np.flatnonzero(match != NOBODY)), person=match[match != NOBODY])
        return Task.of(Shards.of(self.data.foursquare.people), [linked])

    def all_ranks(self, attack, noisy=False):
        data, rng = self.data, np.random.default_rng([self.seed, self.number])
        queries = data.twitter.pieces.select(self.tested)
        queries = with_noise(queries, np.random.default_rng(self.seed)) if noisy else queries
        if self.protocol == "clean":
            release, truth = Shards.of(data.foursquare.people), data.key[data.twitter.person[self.tested]]
            yield Ranks.of(attack.score(release, queries, Wanted(100)), truth, release.people)
            return
        for draw in range(DRAWS):
            release, truth = data.draw(rng)
            among = lineups(release, data.twitter.pieces.select(self.tested), truth[self.tested], CANDIDATES, draw)
            yield Ranks.of(attack.score(release, queries, Wanted(CANDIDATES, among)), truth[self.tested], CANDIDATES)

    def metrics(self, attack, noisy=False):
        """By metric and trial."""
        draws = [
            (own.hit_precision(5), own.hit_precision(10), own.ndcg(), own.reciprocal_rank())
            for own in self.all_ranks(attack, noisy)
        ]
        return np.mean(draws, axis=0)


class OnFold(Dplink):
    """It has a token for everyone's cells, but learns from the fold's training data alone."""

    fold: Fold

    def teach(self, release, background, hints, draws):
        is_leaky = self.fold.protocol == "public code"
        self.warm_up(background if is_leaky else self.fold.training, draws)
        self.fine_tune([self.fold.known], draws)


def with_noise(queries, rng):
    """One record of each query moves to another record's place."""
    source = np.arange(queries.records)
    source[queries.offsets[:-1] + rng.integers(queries.counts)] = rng.integers(queries.records, size=queries.people)
    return replace(queries, lat=queries.lat[source], lon=queries.lon[source])


@torch.no_grad()
def attention(attack, fold):
    """The selector's mean weight on shared, other and noisy records of true pairs, where an even spread is 1."""
    rng = np.random.default_rng(fold.seed)
    clean = fold.data.twitter.pieces.select(fold.tested)
    queries, (release, truth) = with_noise(clean, rng), fold.data.draw(rng)
    matches = release.gather(truth[fold.tested])
    ours = attack.vocabulary.encode(queries).padded(attack.device)
    theirs = attack.vocabulary.encode(matches.select(matches.find(truth[fold.tested]))).padded(attack.device)
    weights = attack.model.selector(attack.model.encode(*ours), attack.model.encode(*theirs))[1][ours[1]].cpu().numpy()
    weights *= queries.spread(queries.counts)
    shared = (ours[0][:, :, None, 0] == theirs[0][:, None, :, 0]).any(dim=2)[ours[1]].cpu().numpy()
    noisy = queries.lat != clean.lat
    return [(weights[kind].sum(), kind.sum()) for kind in (shared & ~noisy, ~shared & ~noisy, noisy)]


def run(data, method, protocol, seed, fold=None):
    """The measures of one fold or, for a method that needs no pairs, of all three."""
    logging.disable(logging.WARNING)
    folds = [Fold(data, protocol, seed, n) for n in (range(FOLDS) if fold is None else [fold])]
    if method in SETTINGS:
        attack = OnFold(seed, settings=SETTINGS[method])
        attack.fold, release, background = folds[0], data.foursquare.people, data.twitter.people
    else:
        attack, background = make_attack(method, seed), data.twitter.pieces
        release = data.foursquare.people if protocol == "clean" else data.foursquare.pieces
    with patch.multiple(training, PATIENCE=15, STEPS_PER_CHECK=400) if method == PATIENT else nullcontext():
        _, seconds = timed(lambda: attack.fit(Shards.of(release), background, Hints()))
    result = {"seed": seed, "seconds": seconds, "steps": getattr(attack, "steps_taken", 0)}
    result["trials"] = np.searchsorted(data.trials, np.concatenate([own.tested for own in folds]))
    result["metrics"] = np.hstack([own.metrics(attack) for own in folds])
    if method == "dplink" and protocol == "paper":
        result |= {"noisy": folds[0].metrics(attack, noisy=True), "attention": attention(attack, folds[0])}
    return result


def runs_of(method, protocol, seeds):
    folds = range(FOLDS) if method in SETTINGS else [None]
    return [(method, protocol, seed, fold) for seed in range(seeds) for fold in folds]


def by_seed(data, results, name="metrics"):
    """By seed, metric and trial."""
    table = np.zeros((1 + max(result["seed"] for result in results), 4, len(data.trials)))
    for result in results:
        table[result["seed"]][:, result["trials"]] = result[name]
    return table


def with_error(data, per_trial, sign=""):
    """The mean and its standard error, where people are independent and their trials are not."""
    error = np.linalg.norm(np.bincount(data.twitter.person[data.trials], per_trial - per_trial.mean())) / len(per_trial)
    return f"{per_trial.mean():{sign}.3f} ± {error:.3f}"


def show_methods(data, results):
    header("Method", "Protocol", "Published", "HP@5", "Range of seeds", "HP@10", "nDCG", "MRR", "Steps", "Seconds")
    for (method, protocol), own in results.items():
        if method not in STUDIES:
            table = by_seed(data, own)
            seeds = table[:, 0].mean(axis=1)
            figures = [with_error(data, table[:, 0].mean(axis=0)), f"{seeds.min():.3f} to {seeds.max():.3f}"]
            figures += [f"{mean:.3f}" for mean in table.mean(axis=(0, 2))[1:]]
            cost = [f"{np.mean([result[name] for result in own]):.0f}" for name in ("steps", "seconds")]
            row(f"`{method}`", protocol, PUBLISHED.get(method, ""), *figures, *cost)


def show_studies(data, results):
    default = results["dplink", "paper"]
    tables = {method: by_seed(data, own) for (method, _), own in results.items() if method in STUDIES}
    tables["A noisy record in every query"] = by_seed(data, default, "noisy")
    header("Study", "Change in HP@5", "Range of seeds")
    for label, table in tables.items():
        change = table[:, 0] - by_seed(data, default)[: len(table), 0]
        seeds = change.mean(axis=1)
        row(label, with_error(data, change.mean(axis=0), "+"), f"{seeds.min():+.3f} to {seeds.max():+.3f}")
    weight, records = np.sum([result["attention"] for result in default], axis=0).T
    print("\nAttention to shared, other and noisy records, where even is 1:", (weight / records).round(2))


def read_data(folder):
    foursquare, twitter = read(folder / "release.csv.gz"), read(folder / "background.csv.gz")
    return Data(Service(foursquare.local), Service(twitter.local), read_pairs(folder / "key.csv", twitter, foursquare))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, PATIENT], default=METHODS)
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=["paper"])
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=["No warm-up"])
    parser.add_argument("--seeds", type=int, default=3, help="of dplink, its studies and multiscale")
    parser.add_argument("--other-seeds", type=int, default=1, help="of the other methods")
    parser.add_argument("--jobs", type=int, default=min(THREADS, FOLDS), help="trainings at once")
    options = parser.parse_args()
    data = read_data(options.data / "linkage" / "twitter-foursquare")
    print(f"{len(data.trials)} trials of {len(np.unique(data.twitter.person[data.trials]))} people\n")
    seeds = dict.fromkeys(OURS, options.seeds)
    plan = [
        (method, protocol, seeds.get(method, options.other_seeds))
        for protocol in options.protocols
        for method in options.methods
    ]
    has_studies = "dplink" in options.methods and "paper" in options.protocols
    plan += [(study, "paper", options.seeds) for study in options.studies if has_studies]
    threads = max(THREADS // options.jobs, 1)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, context, torch.set_num_threads, (threads,)) as pool:
        started = {step[:2]: [pool.submit(run, data, *own) for own in runs_of(*step)] for step in plan}
        results = {name: [future.result() for future in futures] for name, futures in started.items()}
    show_methods(data, results)
    if has_studies:
        print()
        show_studies(data, results)


if __name__ == "__main__":
    main()
