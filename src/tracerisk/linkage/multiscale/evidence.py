"""Raw comparisons become the ranker's inputs, each measured against the rest of its shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracerisk.kernels import Array, in_chunks, offsets_of, ranges
from tracerisk.linkage.multiscale.compare import NEARNESS, RADII_M, TIMINGS, compare
from tracerisk.linkage.shortlist import Shortlists
from tracerisk.shards import Shards
from tracerisk.traces import Traces

SHORTLIST = 48
"""Longer lists are measured against their first so many, so that asking for more changes no score."""

# Habit is a share of the candidate's records, whereas one coincidence counts however much else they did.
_PER_RECORD = np.tile(np.array([0.8, 0.8, 0, 0, 0.2, 0.5], np.float32), len(RADII_M))
_FLOOR = 3e-5
"""Below this a kernel sum is no evidence, even if it is the best on the shortlist."""


@dataclass(frozen=True)
class Evidence:
    """Query `q` has the records `offsets[q]:offsets[q + 1]`. Tables run over the shortlist on axis 1."""

    offsets: Array
    weight: Array
    """Per record: less for repeat visits, which say little that is new."""
    context: Array
    """Per record: how crowded its place and time are."""
    records: Array
    pairs: Array
    listed: Array

    @property
    def queries(self) -> int:
        return len(self.listed)

    def select(self, queries: Array) -> "Evidence":
        counts = self.offsets[queries + 1] - self.offsets[queries]
        rows = ranges(self.offsets[queries], counts)
        per_record = (self.weight[rows], self.context[rows], self.records[rows])
        return Evidence(offsets_of(counts), *per_record, self.pairs[queries], self.listed[queries])

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        names = ("weight", "context", "records", "pairs", "listed")
        return cls(offsets, *(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def gather_evidence(release: Shards, queries: Traces, found: Shortlists, context: Array) -> Evidence:
    (records, pairs), *others = release.map(compare, queries, found.person)
    for more_records, more_pairs in others:
        records += more_records
        pairs += more_pairs
    listed, owner = found.listed, queries.owner
    discount = np.maximum(pairs[..., :1], 1) ** -_PER_RECORD[: len(TIMINGS)]
    usual = np.empty((queries.records, NEARNESS), np.float32)
    in_chunks(_against_shortlist, queries.records, records, discount, owner, usual, least=256)
    weight = np.exp(-context[:, 0] / 2)
    context = np.column_stack([context, np.log(usual)])
    return Evidence(queries.offsets, weight, context, records, _pair_features(queries, found, pairs), listed)


def _against_shortlist(start: int, stop: int, records: Array, discount: Array, owner: Array, usual: Array) -> None:
    block = records[start:stop]
    nearness = block[..., :NEARNESS]
    nearness *= np.tile(discount[owner[start:stop]], len(RADII_M))
    usual[start:stop] = nearness[:, :SHORTLIST].mean(axis=1) + _FLOOR
    nearness /= usual[start:stop, None]
    block += 1
    np.log(block, out=block)
    block[..., NEARNESS:] *= 0.25
    block[..., NEARNESS:] -= block[:, :SHORTLIST, NEARNESS:].mean(axis=1, keepdims=True)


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
        first / np.maximum(first[:, :1], 1e-9),
        np.log1p(np.maximum(first - first[:, :SHORTLIST][:, -1:], 0)),
        np.log(queries.counts)[:, None],
        np.log1p(span_s / 3_600)[:, None],
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
