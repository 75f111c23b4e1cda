"""Each query's best candidates by a sparse dot product, without ever forming queries times candidates."""

import numpy as np

from tracerisk.index import Postings
from tracerisk.kernels import Array, in_chunks, kernel
from tracerisk.linkage.shortlist import Shortlists, Wanted, offer
from tracerisk.traces import Traces


def best_products(shard: Traces, queries: Postings, index: Postings, wanted: Wanted) -> Shortlists:
    """The largest entries of `queries` (by slots) times `index` (slots by people); weights are positive."""
    count = len(queries.offsets) - 1
    positions, scores = wanted.blank(shard, count)
    in_chunks(
        _best_products, count, queries.offsets, queries.column, queries.weight,
        index.offsets, index.column, index.weight, shard.people, wanted.among is None, positions, scores, least=16,
    )  # fmt: skip
    return Shortlists.in_shard(shard, positions, scores)


@kernel
def _best_products(
    start: int, stop: int, query_offsets: Array, slots: Array, query_weight: Array,
    offsets: Array, position: Array, weight: Array, people: int, choose: bool, positions: Array, scores: Array,
) -> None:  # fmt: skip
    total, touched = np.zeros(people, np.float32), np.empty(people + 1, np.int32)
    for q in range(start, stop):
        size = 0
        for entry in range(query_offsets[q], query_offsets[q + 1]):
            factor, first, last = query_weight[entry], offsets[slots[entry]], offsets[slots[entry] + 1]
            who, how_much = position[first:last], weight[first:last]
            for i in range(len(who)):
                p = np.uint32(who[i])
                touched[np.uint32(size)] = p
                size += total[p] == 0
                total[p] += factor * how_much[i]
        best_positions, best_scores = positions[q], scores[q]
        for k in range(0 if choose else len(best_scores)):
            best_scores[k] = total[best_positions[k]]
        for p in touched[:size]:
            if choose and total[p] >= best_scores[-1]:
                offer(best_positions, best_scores, int(p), float(total[p]))
            total[p] = 0
