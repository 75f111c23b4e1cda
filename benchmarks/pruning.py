"""What the default attack's shortcuts cost: the budget of postings, and the length of the shortlist."""

import argparse
from dataclasses import replace
from unittest.mock import patch

from common import header, row
from crowds import crowd

from tracerisk.assessment.scenarios import SCENARIOS
from tracerisk.assessment.subject import Subject
from tracerisk.data.tasks import Task
from tracerisk.io.reader import read
from tracerisk.linkage.attack import Assumptions, Hints
from tracerisk.linkage.metrics import Ranks
from tracerisk.linkage.multiscale import search
from tracerisk.linkage.registry import make_attack

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", type=int, nargs="*", default=[100_000, 1_000_000])
parser.add_argument("--sample", type=int, default=1_000)
parser.add_argument("--compared", type=int, default=5_000)
options = parser.parse_args()

header("People", "Scenario", "Default", "Every key for everyone", f"And the best {options.compared:,} compared")
for people in options.sizes:
    subject = Subject(read(crowd(people)))
    sampling = replace(subject.sampling(4, options.sample, 0), details=False)
    for scenario in SCENARIOS[1:4]:
        [split], attack, rates = scenario.prepare(sampling).splits, make_attack("multiscale"), []
        release = sampling.release.keep(split.released).held() if split.released else sampling.release
        task = Task.of(release, [split.known[4]])
        attack.fit(task.release, task.background, Hints(scenario.regime))
        for postings, top in ((search.LEAST_POSTINGS, 10), (float("inf"), 10), (float("inf"), options.compared)):
            with patch.object(search, "LEAST_POSTINGS", postings):
                found = attack.link(task.release, task.background, Assumptions(top, joint=False))
            rates.append(Ranks.of(found, task.truth, people).within(1).mean())
        row(f"{people:,}", scenario.name, *(f"{rate:.3f}" for rate in rates))
