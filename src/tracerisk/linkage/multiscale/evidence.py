"""Raw comparisons become the ranker's inputs, each measured against the rest of its shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracerisk.compute.distinct import distinct
from tracerisk.compute.kernels import Array, in_chunks, in_threads, inline_kernel, kernel, log32, offsets_of, ranges
from tracerisk.data.shards import Shards
from tracerisk.data.traces import Traces
from tracerisk.linkage.multiscale.compare import NEARNESS, NEIGHBOUR, PAIR, RADII_M, RECORD_FEATURES, TIMINGS, compare
from tracerisk.linkage.multiscale.keys import SCALES
from tracerisk.linkage.shortlist import Shortlists

SHORTLIST = 48
"""Longer lists are measured against their first so many, so that asking for more changes no score."""

# Habit is a share of the candidate's records, whereas one coincidence counts however much else they did.
_PER_RECORD = np.array([0.8, 0.8, 0, 0, 0.2, 0.5], np.float32)
_FLOOR = 3e-5
"""Below this a kernel sum is no evidence, even if it is the best on the shortlist."""
_UNDATED = np.array(
    [timing in TIMINGS[: 2 + (radius_m <= 500)] for radius_m in RADII_M for timing in TIMINGS]
    + [name in ("identical", "nearest_m") for name in NEIGHBOUR]
)
PAIR_FEATURES = (
    *PAIR, "places_share", "closely_share", "roughly_share", "first", "first_share", "first_lead", "query_records",
    "query_span_s",
)  # fmt: skip
_LOG_SCALE = 0.25
"""Brings differences of logarithms to about the size of the other inputs."""


@dataclass(frozen=True)
class Evidence:
    """Query `q` has the records `offsets[q]:offsets[q + 1]`. Tables run over the shortlist on axis 1."""

    offsets: Array
    weight: Array
    """Per record: less for repeat visits, which say little that is new."""
    context: Array
    """Per record: how crowded its place and time are."""
    records: Array
    means: Array
    """Per query and candidate: the weighted mean of `records`."""
    pairs: Array
    listed: Array

    @property
    def queries(self) -> int:
        return len(self.listed)

    def select(self, queries: Array) -> Evidence:
        counts = self.offsets[queries + 1] - self.offsets[queries]
        rows = ranges(self.offsets[queries], counts)
        per_record = (self.weight[rows], self.context[rows], self.records[rows])
        return Evidence(offsets_of(counts), *per_record, self.means[queries], self.pairs[queries], self.listed[queries])

    def run(self, start: int, stop: int) -> Evidence:
        """As `select`, without a copy."""
        rows = slice(self.offsets[start], self.offsets[stop])
        per_record = (self.weight[rows], self.context[rows], self.records[rows])
        per_query = (self.means[start:stop], self.pairs[start:stop], self.listed[start:stop])
        return Evidence(self.offsets[start : stop + 1] - self.offsets[start], *per_record, *per_query)

    def undated(self) -> Evidence:
        """Without what depends on dates, but for meetings so close that chance hardly explains them."""
        scales = [not scale.dated for scale in SCALES]
        context = np.array([True, True, *scales, *_UNDATED[:NEARNESS]])
        pairs = np.isin(PAIR_FEATURES, ("span_s", "overlap_s", "apart_s", "query_span_s"), invert=True)
        records, means = self.records * _UNDATED, self.means * _UNDATED
        return replace(self, context=self.context * context, records=records, means=means, pairs=self.pairs * pairs)

    def with_pairs(self, further: Array | None) -> Evidence:
        return self if further is None else replace(self, pairs=np.dstack([self.pairs, further]))

    @classmethod
    def join(cls, parts: Sequence[Evidence]) -> Evidence:
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        names = ("weight", "context", "records", "means", "pairs", "listed")
        return cls(offsets, *(_stacked([getattr(part, name) for part in parts]) for name in names))


def _stacked(tables: list[Array]) -> Array:
    """As `np.concatenate`, on every core. Fresh memory is slow to fill, and a training set takes much."""
    offsets = offsets_of(np.array([len(table) for table in tables]))
    stacked = np.empty((offsets[-1], *tables[0].shape[1:]), tables[0].dtype)
    in_threads(lambda n: np.copyto(stacked[offsets[n] : offsets[n + 1]], tables[n]), range(len(tables)))
    return stacked


def gather_evidence(release: Shards, queries: Traces, found: Shortlists, context: Array) -> Evidence:
    candidates = release if release.is_small else release.only(distinct(found.person))
    parts = candidates.map(compare, queries, found.person)
    records = np.zeros((queries.records, found.person.shape[1], RECORD_FEATURES), np.float32)
    pairs = np.zeros((*found.person.shape, len(PAIR)), np.float32)
    for part in parts:
        pairs[part.query, part.place] = part.pairs
        discount = np.maximum(part.pairs[:, :1], 1) ** -_PER_RECORD
        entries = (queries.offsets[part.query], part.place, part.offsets, part.records, discount)
        in_chunks(_place, len(part.query), *entries, records, least=2_000)
    usual = np.empty((queries.records, NEARNESS), np.float32)
    means = np.zeros((*found.person.shape, RECORD_FEATURES), np.float32)
    weight = np.exp(-context[:, 0] / 2)
    share = weight / queries.spread(queries.total(weight))
    least = 1 + 256 * queries.people // queries.records
    in_chunks(
        _against_shortlist, queries.people, queries.offsets, share, records, usual, means, least=least, per_thread=4
    )
    context = np.column_stack([context, np.log(usual)])
    return Evidence(
        queries.offsets, weight, context, records, means, _pair_features(queries, found, pairs), found.listed
    )


@kernel
def _place(
    start: int, stop: int, first: Array, place: Array, offsets: Array, compared: Array, discount: Array, records: Array
) -> None:
    factor = np.ones(RECORD_FEATURES, np.float32)
    for e in range(start, stop):
        for r in range(len(RADII_M)):
            for t in range(len(TIMINGS)):
                factor[r * len(TIMINGS) + t] = discount[e, t]
        for n in range(offsets[e + 1] - offsets[e]):
            source = compared[offsets[e] + n]
            target = records[first[e] + n, place[e]]
            for f in range(len(factor)):
                target[f] = source[f] * factor[f]


@kernel
def _against_shortlist(
    start: int, stop: int, offsets: Array, share: Array, records: Array, usual: Array, means: Array
) -> None:
    """Nearness becomes the log of its ratio to the list's mean, and the rest the log's difference from the mean."""
    width = min(records.shape[1], SHORTLIST)
    mean = np.empty(RECORD_FEATURES, np.float32)
    factor = np.ones(RECORD_FEATURES, np.float32)
    q = start
    for i in range(offsets[start], offsets[stop]):
        q += i == offsets[q + 1]
        table = records[i]
        flat = records[i].reshape(-1)
        _mean_row(table[:width], mean)
        for f in range(NEARNESS):
            usual[i, f] = mean[f] + _FLOOR
            factor[f] = 1 / usual[i, f]
        for k in range(len(table)):
            for f in range(RECORD_FEATURES):
                table[k, f] *= factor[f]
        for n in range(len(flat)):
            flat[n] = log32(np.float32(1) + flat[n])
        _mean_row(table[:width], mean)
        for k in range(len(table)):
            for f in range(NEARNESS, RECORD_FEATURES):
                table[k, f] = (table[k, f] - mean[f]) * np.float32(_LOG_SCALE)
        its_means = means[q].reshape(-1)
        for n in range(len(flat)):
            its_means[n] += share[i] * flat[n]


@inline_kernel
def _mean_row(table: Array, mean: Array) -> None:
    mean[:] = 0
    for k in range(len(table)):
        for f in range(table.shape[1]):
            mean[f] += table[k, f]
    for f in range(len(mean)):
        mean[f] /= len(table)


def _pair_features(queries: Traces, found: Shortlists, pairs: Array) -> Array:
    first = np.where(found.listed, found.score, 0)
    records = np.maximum(pairs[..., 0], 1)
    span_s = queries.until_s[queries.offsets[1:] - 1] - queries.time_s[queries.offsets[:-1]]
    columns = [
        *np.moveaxis(np.log1p(pairs), -1, 0),
        pairs[..., 1] / records,
        np.sqrt(pairs[..., 5] / records),
        np.sqrt(pairs[..., 6] / records),
        np.log1p(first),
        first / np.maximum(first[:, :SHORTLIST].max(axis=1, keepdims=True), 1e-9),
        np.log1p(np.maximum(first - first[:, :SHORTLIST].min(axis=1, keepdims=True), 0)),
        np.log(queries.counts)[:, None],
        np.log1p(span_s / 3_600)[:, None],
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
