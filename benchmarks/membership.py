"""The membership attacks beside the published baseline, on tables of stations by hour or day with small counts hidden.

The baseline is that of Pyrgelis et al. (2018) as Guan et al. (2024) train it: per target, an L1 logistic regression
on 400 standardised tables, in pairs that differ by that person and share their noise.
"""

from datetime import datetime

import numpy as np
import polars as pl
from common import RELEASES, arguments, header, row, timed
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tracerisk.assessment.membership import Scores
from tracerisk.assessment.tallies import RuleTable
from tracerisk.compute.index import factorize
from tracerisk.data.activity import Activity
from tracerisk.io.reader import read
from tracerisk.membership.question import Keys, Published, Question, Reference, Tally
from tracerisk.protection.counts.rule import Rule

GROUP, TRAINING_TABLES, TEST_TABLES = 500, 400, 40
TABLES = (
    ("1h", 1, 0),
    ("1h", 2, 0),
    ("1h", 5, 0),
    ("1h", 1, 1),
    ("1h", 1, 4),
    ("1d", 5, 0),
    ("1d", 10, 0),
    ("1d", 1, 4),
)
"""The bin, the least count that is shown, and the scale of Laplace noise."""

parser = arguments(__doc__)
parser.add_argument("--targets", type=int, default=12)
options = parser.parse_args()
rng = np.random.default_rng(0)
trips = pl.read_csv(options.data / RELEASES["guadalajara-bikes"][0], try_parse_dates=True)
everyone = Activity.of(
    read(trips.filter(pl.col("start_time").is_between(datetime(2016, 2, 1), datetime(2016, 2, 15)))).local
)
targets, known_people, others = np.split(rng.permutation(everyone.people), [options.targets, everyone.people // 2])
reference = Reference(everyone.of_people(np.sort(known_people)), GROUP / len(known_people))


def compare(time_bin, threshold, noise):
    table = RuleTable(Rule(time=time_bin, threshold=threshold, counts="people", noise=noise), None, False)
    keys = table.keys_of(everyone)
    cell, first = factorize(keys.cell)
    visits = (csr_array((np.ones(len(cell)), (keys.person, cell))) > 0).astype(np.float32)

    def crowds(pool, count):
        """The noisy counts of groups that lack the target."""
        chosen = np.zeros((count, everyone.people), np.float32)
        np.put_along_axis(chosen, rng.permuted(np.tile(pool, (count, 1)), axis=1)[:, : GROUP - 1], 1, axis=1)
        counts = chosen @ visits
        return counts + rng.laplace(0, noise, counts.shape).astype(np.float32)

    def paired(counts, target, pool):
        """Each group with the target, and then with someone else."""
        tables = np.vstack(
            [counts + visits[[target]].toarray(), counts + visits[rng.choice(pool, len(counts))].toarray()]
        )
        return np.where(tables >= threshold - 0.5, tables, 0), np.arange(len(tables)) < len(counts)

    def baseline(target, tests):
        tables, labels = paired(crowds(known_people, TRAINING_TABLES // 2), target, known_people)
        mean, spread = tables.mean(axis=0), tables.std(axis=0) + 1e-6
        # Deprecated, but its successor newton-cd makes the baseline slower and no stronger.
        model = LogisticRegression(l1_ratio=1, solver="liblinear").fit((tables - mean) / spread, labels)
        return model.decision_function((tests - mean) / spread)

    def ours(counts):
        """One table answers for every target at once."""
        shown = Keys(np.zeros(0), keys.first[first][counts > 0], keys.second[first][counts > 0])
        tally = Tally(table.keys_of, shown, None, counts[counts > 0], threshold, noise * np.sqrt(2))
        return Scores.of(Question(Published([tally]), known, len(targets), reference)).values[0]

    known = everyone.of_people(targets)
    aucs, seconds = [], []
    for number, target in enumerate(targets):
        tests, labels = paired(crowds(others, TEST_TABLES // 2), target, others)
        theirs, their_s = timed(lambda target=target, tests=tests: baseline(target, tests))
        scores, our_s = timed(lambda number=number, tests=tests: [ours(counts)[number] for counts in tests])
        aucs.append([roc_auc_score(labels, own) for own in (scores, theirs)])
        seconds.append([our_s / TEST_TABLES / len(targets), their_s])
    our_s, their_s = np.mean(seconds, axis=0)
    cells = (f"{auc:.2f}" for auc in np.mean(aucs, axis=0))
    row(
        time_bin,
        f"under {threshold}",
        noise,
        *cells,
        f"{our_s * 1e3:.2f}",
        f"{their_s * 1e3:,.0f}",
        f"{their_s / our_s:,.0f}",
    )


header("Bin", "Hidden", "Noise", "AUC, ours", "AUC, baseline", "Ours, ms a person", "Baseline, ms", "Times as fast")
for settings in TABLES:
    compare(*settings)
