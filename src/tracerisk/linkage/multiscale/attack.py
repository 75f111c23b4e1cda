"""`multiscale`: the default linkage attack. It needs no labelled pairs and no settings.

The attacker knows any records of a person, from any source: exact or noisy, from the release's period or not.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracerisk.compute.draws import Draws
from tracerisk.compute.kernels import Array, one_blas_thread, own_threads, side_by_side
from tracerisk.data.shards import Shards
from tracerisk.data.stays import PAUSE_S
from tracerisk.data.traces import HOUR_S, Traces
from tracerisk.linkage.attack import Assumptions, Attack, Hints
from tracerisk.linkage.joint import with_probabilities
from tracerisk.linkage.multiscale.clock import clock_offset_s
from tracerisk.linkage.multiscale.crowd import count_keys
from tracerisk.linkage.multiscale.depth import LEAST_GAIN, depth_for, doubtful, with_deeper
from tracerisk.linkage.multiscale.evidence import SHORTLIST, Evidence, gather_evidence
from tracerisk.linkage.multiscale.habit import blended_with_habits
from tracerisk.linkage.multiscale.long_lists import long_lists
from tracerisk.linkage.multiscale.profiles import CountedProfiles, Profiles
from tracerisk.linkage.multiscale.queries import QueryKeys
from tracerisk.linkage.multiscale.ranker import Ranker
from tracerisk.linkage.multiscale.search import Terms, best_by, scores_of
from tracerisk.linkage.multiscale.training import Training
from tracerisk.linkage.multiscale.traits import has_same_rhythm, has_traits, is_telling
from tracerisk.linkage.shortlist import Shortlists, Wanted
from tracerisk.linkage.training.plan import LEAST_TO_ADAPT, prior_mix
from tracerisk.linkage.training.regimes import Source
from tracerisk.linkage.training.rounds import MOST_RECORDS, RealTask
from tracerisk.messages import notice, progress

MOST_QUERY_RECORDS = 500
"""The work per pair grows with them, and so many settle a match."""
LEAST_FOR_PROFILES = 8
"""Records of the average query. With fewer, the records themselves say all that a profile could."""
SEARCHED_BESIDE_PROFILES, BESIDE_PROFILES = 64, 24
"""The records that are searched for and compared one by one, where profiles cover the whole trace."""
TRAINING_QUERIES = 3_000
TRAINING_RECORDS = 16_000
TRAINING_BESIDE_PROFILES = 40_000
TRAINING_SEARCHED = 300_000
"""The most queries; records that are compared, alone and beside profiles; and records in all."""
LEAST_TRAINING_QUERIES = 600
"""However long they are. With 250, long histories found a tenth fewer of their sparse accounts."""
EFFORT_FOR_MENTIONS = 2
"""Of the queries and the steps. The pretrained weights have seen no posts, whose errors also blur the regimes."""
EFFORT_FOR_EARLIER = 0.5
"""Of the training steps, for sparse visits of an earlier period. Those need little tuning."""
EVIDENCE_RECORDS = 10_000
"""Evidence takes 7.5 kB per query record, so it is gathered for this many at a time."""
SMALL_EVIDENCE_RECORDS = 2_000
"""Where a pass over the release costs nothing, batches that the allocator can reuse are quicker."""
ADAPTING_RECORDS = 5_000
"""Of the real queries. They show their regime as well as all would."""
TELLING_ODDS = 10
"""A fix on the move says little, since many pass that way."""
PROFILES_PER_OTHER = 2
"""On a shortlist: so many come by their profiles for each who comes by single records, as for a meeting."""
DEEP_PAIRS = 2_000_000
"""At a time, which bounds the memory of the longer lists."""
LONGLIST = 144
"""The leaders on rare keys, for whom the common keys are scored too."""


@dataclass(frozen=True)
class Counted:
    """What the crowd says of a batch of queries."""

    rare: Terms
    common: Terms
    context: Array
    profiles: CountedProfiles | None


class Multiscale(Attack[QueryKeys, Counted]):
    name = "multiscale"
    least_listed = SHORTLIST
    ranker: Ranker
    gain_from_depth = 0.0
    dated = True
    """Whether dates count as evidence."""
    whole = False
    """Whether whole traces are compared by their profiles."""
    same_rhythm = False

    def fit(self, release: Shards, background: Traces, hints: Hints) -> None:
        training = self.training_for(release, background, hints)
        start = Ranker.pretrained(self.network)
        queries, effort = self._budget(training, hints)
        progress("Training on simulated tasks")
        trained = training.run(start, queries, effort)
        if training.dates_mislead(trained):
            progress("Training without dates")
            self.dated = False
            trained = training.run(start, queries // 2, effort)
        self.ranker = trained.ranker
        self.gain_from_depth = 0.0 if self.whole else trained.gain_from_depth

    def _budget(self, training: Training, hints: Hints) -> tuple[int, float]:
        """How many queries to simulate, and a factor on the training steps."""
        task = training.real_task
        is_rich = has_traits(task.background)
        sizes = task.sizes * (1 + task.has_trips)
        compared = sizes.clip(max=BESIDE_PROFILES) if self.whole else sizes
        records = TRAINING_BESIDE_PROFILES if self.whole and is_rich else TRAINING_RECORDS
        affordable = max(records / compared.mean(), LEAST_TRAINING_QUERIES)
        most = (TRAINING_QUERIES, affordable, TRAINING_SEARCHED / sizes.mean(), max(10 * task.release.people, 500))
        queries = int(min(most))
        if hints.regime:
            effort = EFFORT_FOR_EARLIER if hints.regime.source is Source.EARLIER and not is_rich else 1
            return queries if self.whole else queries * 3 // 5, effort  # one regime is learnt from fewer
        effort = EFFORT_FOR_MENTIONS if task.background.weight is not None else 1
        return int(queries * effort), effort

    @property
    def network(self) -> str:
        """Which of the pretrained ones takes this attack's evidence."""
        return "whole" if self.whole else "visits"

    def training_for(self, release: Shards, background: Traces, hints: Hints) -> Training:
        """Settles how the two files are compared."""
        if hints.regime is None:
            self.offset_s = clock_offset_s(release, background)
        if self.offset_s:
            notice(f"The background's clock seems to be off, so {self.offset_s / HOUR_S:+g} h was added to its times.")
        self.dated = True
        self.same_rhythm = has_same_rhythm(release, background)
        task = RealTask.of(release, self._as_compared(background), hints.present)
        # Between sparse sources of one period, any record may be the one meeting, so all are compared.
        is_habitual = bool(task.outside) or has_traits(background)
        is_copied = hints.regime is not None and hints.regime.source in (Source.COPIES, Source.SOME_COPIES)
        self.whole = is_habitual and not is_copied and float(task.sizes.mean()) >= LEAST_FOR_PROFILES
        task = task.with_whole_traces(MOST_QUERY_RECORDS) if self.whole else task
        mix = {hints.regime: 1.0} if hints.regime else prior_mix(task)
        is_settled = hints.regime is not None
        if self.whole and task.outside and not hints.regime:
            # Each other kind of source would take a pass over the release, and long traces leave little doubt.
            mix = {regime: share for regime, share in mix.items() if regime.source is task.outside}
            is_settled = True
        sample = None
        if not is_settled and background.people >= LEAST_TO_ADAPT:
            compared = np.minimum(background.counts, BESIDE_PROFILES if self.whole else MOST_RECORDS)
            sample = self._for_training(task.background.select(np.flatnonzero(compared.cumsum() <= ADAPTING_RECORDS)))
        if pairs := hints.known_pairs:
            pairs = replace(pairs, background=self._for_training(self._as_compared(pairs.background)))
        return Training(task, mix, self._evidence, sample, hints.present, pairs, Draws(self.seed).about(self.name))

    def _as_compared(self, queries: Traces) -> Traces:
        return self._with_usable_gaps(queries).shifted(self.offset_s)

    def _with_usable_gaps(self, queries: Traces) -> Traces:
        """Across kinds of device, only the pauses between recordings tell anything."""
        if queries.gap_s is None or self.same_rhythm:
            return queries
        return replace(queries, gap_s=np.where(queries.gap_s > PAUSE_S, queries.gap_s, 0))

    def _for_training(self, queries: Traces) -> Traces:
        return queries if self.whole else self._cut(queries, MOST_RECORDS)

    def _cut(self, queries: Traces, most_records: int) -> Traces:
        return queries if queries.counts.max() <= most_records else queries.keep(self._first(queries, most_records))

    def _first(self, queries: Traces, count: int) -> Array:
        """Marks so many of each query's records at random, with stays and the ends of recordings the likelier."""
        odds = 1 + TELLING_ODDS * is_telling(queries)
        priority = Draws(self.seed).about("turn").exponential(queries.record_keys) / odds
        turn = np.empty(queries.records, np.int64)
        turn[np.argsort(queries.owner + priority / (1 + priority))] = np.arange(queries.records)
        first: Array = turn - queries.spread(queries.offsets[:-1]) < count
        return first

    def _described(self, queries: Traces) -> QueryKeys:
        if not self.whole:
            return QueryKeys.of(self._cut(queries, MOST_QUERY_RECORDS), self.dated)
        return replace(QueryKeys.of(self._cut(queries, SEARCHED_BESIDE_PROFILES), self.dated), whole=queries)

    def describe(self, queries: Traces) -> QueryKeys:
        return self._described(self._as_compared(queries))

    def _evidence(self, release: Shards, queries: Traces) -> list[tuple[Shortlists, Evidence]]:
        """For queries that are on the release's clock already."""
        described = self._described(self._with_usable_gaps(queries))
        statistics, found = self.shortlist(release, described, Wanted(SHORTLIST))
        return self._in_batches(lambda rows, evidence: (rows, evidence), release, described, statistics, found)

    def _in_batches[Result](
        self,
        use: Callable[[Shortlists, Evidence], Result],
        release: Shards,
        queries: QueryKeys,
        statistics: Counted,
        found: Shortlists,
    ) -> list[Result]:
        """What `use` makes of each batch's lists and their evidence."""
        traces, context = queries.queries, statistics.context
        alike = None
        if statistics.profiles:
            alike = statistics.profiles.compared(release, found.person)
            compared = self._first(traces, BESIDE_PROFILES)
            traces, context = traces.keep(compared), context[compared]

        def of_batch(run: slice, batch: Traces) -> Result:
            rows = found.rows(run)
            own_context = context[traces.offsets[run.start] : traces.offsets[run.stop]]
            evidence = gather_evidence(release, batch, rows, own_context)
            evidence = evidence if self.dated else evidence.undated()
            return use(rows, evidence.with_pairs(None if alike is None else alike[run]))

        records = SMALL_EVIDENCE_RECORDS if release.is_small else EVIDENCE_RECORDS
        batches = traces.batches(records * SHORTLIST // max(found.person.shape[1], SHORTLIST))
        jobs = [partial(of_batch, run, batch) for run, batch in batches]
        if not release.is_small:
            return [job() for job in jobs]
        # In a small release, much of a batch's work would not be divided among the cores.
        with one_blas_thread():
            return side_by_side(jobs, own_threads())

    def count(self, shard: Traces, queries: QueryKeys) -> Array:
        return count_keys(shard, queries.table)

    def statistics(self, release: Shards, queries: QueryKeys) -> Counted:
        counts = release.sum(self.count, queries)
        profiles = None if queries.whole is None else Profiles.of(queries.whole).in_crowd(release)
        return Counted(*Terms.of(queries, counts, release.people, release.records), queries.context(counts), profiles)

    def search(self, shard: Traces, queries: QueryKeys, statistics: Counted, wanted: Wanted) -> Shortlists:
        if wanted.among is None:
            return best_by(shard, statistics.rare, wanted.top)
        return Shortlists.in_shard(shard, shard.find(wanted.among), scores_of(shard, statistics.rare, wanted.among))

    def shortlist(self, release: Shards, queries: QueryKeys, wanted: Wanted) -> tuple[Counted, Shortlists]:
        counted = self.statistics(release, queries)
        wanted = wanted.at_least(self.least_listed)
        pruned = len(counted.common.slot) > 0
        if wanted.among is None and wanted.top > LONGLIST and not release.is_small:
            found = long_lists(release, counted.rare, wanted.top)
        else:
            found = self.merged(release, queries, counted, wanted.at_least(LONGLIST) if pruned else wanted)
        if pruned:
            found = replace(found, score=found.score + release.sum(scores_of, counted.common, found.person)).ranked()
        if wanted.among is None:
            found = found.cut(wanted.top)
        if counted.profiles and has_traits(queries.queries):
            if wanted.among is None:
                found = counted.profiles.best(release, wanted.top).interleaved(found, PROFILES_PER_OTHER)
            found = replace(found, score=np.where(found.listed, 0.0, -np.inf))  # the two searches have no one scale
        return counted, found

    def rescore(self, release: Shards, queries: QueryKeys, statistics: Counted, found: Shortlists) -> Shortlists:
        def scored(rows: Shortlists, evidence: Evidence) -> Shortlists:
            score, unlisted = self.ranker.score(evidence)
            score = score if self.dated else blended_with_habits(score, evidence, release.people)
            return replace(rows, score=score, unlisted=unlisted)

        return Shortlists.stack(self._in_batches(scored, release, queries, statistics, found))

    def score(self, release: Shards, queries: Traces, wanted: Wanted) -> Shortlists:
        release = release.held_if_small()
        found = super().score(release, queries, wanted)
        if wanted.among is not None or self.gain_from_depth <= LEAST_GAIN:
            return found
        again = doubtful(found, queries.counts)
        depth = depth_for(self.gain_from_depth, len(again), release.people)
        if depth > found.person.shape[1]:
            step = DEEP_PAIRS // depth
            for some in (again[start : start + step] for start in range(0, len(again), step)):
                found = with_deeper(found, some, super().score(release, queries.select(some), Wanted(depth)))
        return found

    def finish(self, found: Shortlists, candidates: int, assumptions: Assumptions) -> Shortlists:
        return with_probabilities(found, candidates, assumptions)
