"""`multiscale`: the default linkage attack. It needs no labelled pairs and no settings.

The attacker knows any records of a person, from any source: exact or noisy, from the release's period or not.
"""

from dataclasses import dataclass, replace

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array
from tracerisk.data.shards import Shards
from tracerisk.data.tasks import VisitOrder
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.joint import with_probabilities
from tracerisk.linkage.multiscale.clock import clock_offset_s
from tracerisk.linkage.multiscale.crowd import count_keys
from tracerisk.linkage.multiscale.depth import depth_in, doubtful, with_deeper
from tracerisk.linkage.multiscale.evidence import SHORTLIST, Evidence, gather_evidence
from tracerisk.linkage.multiscale.habit import blended_with_habits
from tracerisk.linkage.multiscale.queries import QueryKeys
from tracerisk.linkage.multiscale.ranker import Ranker
from tracerisk.linkage.multiscale.search import Terms, best_by, scores_of
from tracerisk.linkage.multiscale.training import Training
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.linkage.training.plan import LEAST_TO_ADAPT, prior_mix
from tracerisk.linkage.training.rounds import MOST_RECORDS, RealTask
from tracerisk.messages import notice, progress

MOST_QUERY_RECORDS = 500
"""The work per pair grows with them, and so many settle a match."""
TRAINING_QUERIES = 5_000
TRAINING_RECORDS = 24_000
"""The most of each. Three times the training added under half a point."""
EVIDENCE_RECORDS = 10_000
"""Evidence takes 7.5 kB per query record, so it is gathered for this many at a time."""
DEEP_PAIRS = 4_000_000
"""At a time, which bounds the memory of the longer lists."""
LONGLIST = 144
"""The leaders on rare keys, for whom the common keys are scored too."""


@dataclass(frozen=True)
class Counted:
    """What the crowd says of a batch of queries."""

    rare: Terms
    common: Terms
    context: Array


class Multiscale(Attack[QueryKeys, Counted]):
    name = "multiscale"
    least_listed = SHORTLIST
    ranker: Ranker
    deep = False
    dated = True
    """Whether dates count as evidence."""

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        draws = Draws(self.seed).about(self.name)
        if hints.regime is None:
            self.offset_s = clock_offset_s(release, background)
        if self.offset_s:
            notice(f"The background's clock seems to be off, so {self.offset_s / HOUR_S:+g} h was added to its times.")
        task = RealTask.of(release, background.shifted(self.offset_s), hints.present)
        mix = {hints.regime: 1.0} if hints.regime else prior_mix(task)
        adapt = len(mix) > 1 and background.people >= LEAST_TO_ADAPT
        queries = int(min(TRAINING_QUERIES, max(10 * release.people, 500), TRAINING_RECORDS / task.sizes.mean()))
        queries = queries if len(mix) > 1 else queries * 3 // 5  # one regime is learnt from fewer
        _, sample = next(self._prepared(background, MOST_RECORDS).batches(EVIDENCE_RECORDS))
        if pairs := hints.known_pairs:
            pairs = replace(pairs, background=self._prepared(pairs.background, MOST_RECORDS))
        training = Training(task, mix, self._evidence, sample if adapt else None, hints.present, pairs, draws)
        progress("Training on simulated tasks")
        self.dated = True
        trained = training.run(queries)
        if training.dates_mislead(trained):
            progress("Training without dates")
            self.dated = False
            trained = training.run(queries // 2)
        self.ranker, self.deep = trained.ranker, trained.deep

    def _evidence(self, release: Shards, queries: Traces) -> tuple[Shortlists, Evidence]:
        statistics, found = self.shortlist(release, QueryKeys.of(queries, self.dated), Wanted(SHORTLIST))
        return found, self._gathered(release, queries, found, statistics.context)

    def _gathered(self, release: Shards, queries: Traces, found: Shortlists, context: Array) -> Evidence:
        evidence = gather_evidence(release, queries, found, context)
        return evidence if self.dated else evidence.undated()

    def _prepared(self, queries: Traces, most_records: int) -> Traces:
        if queries.counts.max() > most_records:
            queries = VisitOrder.of(queries, Draws(self.seed), grouped=False).known(most_records)
        return queries.shifted(self.offset_s)

    def describe(self, queries: Traces) -> QueryKeys:
        return QueryKeys.of(self._prepared(queries, MOST_QUERY_RECORDS), self.dated)

    def count(self, shard: Traces, queries: QueryKeys) -> Array:
        return count_keys(shard, queries.table)

    def statistics(self, release: Shards, queries: QueryKeys) -> Counted:
        counts = release.sum(self.count, queries)
        return Counted(*Terms.of(queries, counts, release.people, release.records), queries.context(counts))

    def search(self, shard: Traces, queries: QueryKeys, statistics: Counted, wanted: Wanted) -> Shortlists:
        if wanted.among is None:
            return best_by(shard, statistics.rare, wanted.top)
        return Shortlists.in_shard(shard, shard.find(wanted.among), scores_of(shard, statistics.rare, wanted.among))

    def shortlist(self, release: Shards, queries: QueryKeys, wanted: Wanted) -> tuple[Counted, Shortlists]:
        counted = self.statistics(release, queries)
        wanted = wanted.at_least(self.least_listed)
        pruned = len(counted.common.slot) > 0
        found = self.merged(release, queries, counted, wanted.at_least(LONGLIST) if pruned else wanted)
        if pruned:
            found = replace(found, score=found.score + release.sum(scores_of, counted.common, found.person)).ranked()
        return counted, found if wanted.among is not None else found.cut(wanted.top)

    def rescore(self, release: Shards, queries: QueryKeys, statistics: Counted, found: Shortlists) -> Shortlists:
        context = statistics.context
        traces = queries.queries
        parts = []
        for run, batch in traces.batches(EVIDENCE_RECORDS * SHORTLIST // max(found.person.shape[1], SHORTLIST)):
            rows = found.rows(run)
            its_context = context[traces.offsets[run.start] : traces.offsets[run.stop]]
            evidence = self._gathered(release, batch, rows, its_context)
            score, unlisted = self.ranker.score(evidence)
            score = score if self.dated else blended_with_habits(score, evidence, release.people)
            parts.append(replace(rows, score=score, unlisted=unlisted))
        return Shortlists.stack(parts)

    def score(self, release: Shards, queries: Traces, wanted: Wanted) -> Shortlists:
        found = super().score(release, queries, wanted)
        depth = depth_in(release.people)
        if self.deep and wanted.among is None and depth > found.person.shape[1]:
            again = doubtful(found, queries.counts)
            step = DEEP_PAIRS // depth
            for some in (again[start : start + step] for start in range(0, len(again), step)):
                found = with_deeper(found, some, super().score(release, queries.select(some), Wanted(depth)))
        return found

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
        return with_probabilities(found, candidates, assumptions)
