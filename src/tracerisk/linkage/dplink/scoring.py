"""From the network's logit for two slices to a score for two people, who may have many."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from tracerisk.compute.kernels import Array, offsets_of, ranges
from tracerisk.linkage.dplink.model import Encoded, Network
from tracerisk.linkage.neural.vocabulary import Slices

MOST_QUERY_SLICES, MOST_CANDIDATE_SLICES = 16, 256
"""A longer trace is thinned evenly, which bounds the work per pair."""
SLICES_PER_BATCH = 256
QUERY_SLICES_AT_ONCE = 4_096
PAIRS_PER_BATCH = 256
"""These three bound the memory, and change no score."""


@torch.no_grad()
def score_pairs(
    model: Network, queries: Slices, candidates: Slices, query: Array, candidate: Array, device: torch.device
) -> Array:
    """Per pair: the mean logit of each query slice with the candidate's slice whose places are most like its own."""
    queries = queries.at_most(MOST_QUERY_SLICES)
    candidates = candidates.at_most(MOST_CANDIDATE_SLICES)
    scores = np.zeros(len(query))
    for our_people, ours in _batches(model, queries, np.unique(query), QUERY_SLICES_AT_ONCE, device):
        asked = np.flatnonzero(np.isin(query, our_people))
        our_offsets = offsets_of(queries.counts[our_people])
        our_places = ours.mean_location
        for their_people, theirs in _batches(model, candidates, np.unique(candidate[asked]), SLICES_PER_BATCH, device):
            pairs = asked[np.isin(candidate[asked], their_people)]
            counts = queries.counts[query[pairs]]
            our_slices = ranges(our_offsets[np.searchsorted(our_people, query[pairs])], counts)
            holder = np.repeat(their_people, candidates.counts[their_people])
            their_slices = _most_alike(our_places, our_slices, theirs, np.repeat(candidate[pairs], counts), holder)
            logits = _logits(model, ours, torch.from_numpy(our_slices).to(device), theirs, their_slices)
            scores[pairs] = np.add.reduceat(logits, offsets_of(counts)[:-1]) / counts
    return scores


def _batches(
    model: Network, slices: Slices, people: Array, size: int, device: torch.device
) -> Iterator[tuple[Array, Encoded]]:
    """Runs of these people with about `size` slices in all, encoded."""
    batch = offsets_of(slices.counts[people])[:-1] // size
    for own in np.split(people, np.flatnonzero(np.diff(batch)) + 1):
        yield own, model.encode(*slices.select(own).sequences.padded(device))


def _most_alike(our_places: Tensor, our_slices: Array, theirs: Encoded, wanted: Array, holder: Array) -> Tensor:
    """For each of our slices, the best of those of theirs whose `holder` is the `wanted` one."""
    device = our_places.device
    directions = normalize(theirs.mean_location)
    best = []
    for first in range(0, len(our_slices), PAIRS_PER_BATCH):
        run = slice(first, first + PAIRS_PER_BATCH)
        cosines = our_places[torch.from_numpy(our_slices[run]).to(device)] @ directions.T
        is_other = torch.from_numpy(wanted[run, None] != holder).to(device)
        best.append(cosines.masked_fill(is_other, -torch.inf).argmax(dim=1))
    return torch.cat(best)


def _logits(model: Network, ours: Encoded, our_slices: Tensor, theirs: Encoded, their_slices: Tensor) -> Array:
    """Similar lengths go together, to waste little on padding."""
    order = torch.maximum(ours.mask.sum(dim=1)[our_slices], theirs.mask.sum(dim=1)[their_slices]).argsort()
    batches = torch.split(order, PAIRS_PER_BATCH)
    logits = torch.cat([model(ours.take(our_slices[own]), theirs.take(their_slices[own])) for own in batches])
    return logits[order.argsort()].cpu().numpy()
