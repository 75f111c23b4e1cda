from unittest.mock import patch

import numpy as np
from helpers import few_records, traces_of
from hypothesis import given
from hypothesis import strategies as st

from tracerisk.compute.draws import Draws
from tracerisk.data.periods import Timeline
from tracerisk.data.shards import Shards
from tracerisk.data.traces import DAY_S


def rows_of(traces):
    return list(zip(traces.spread(traces.person), traces.time_s, traces.lat, traces.lon, strict=True))


@given(few_records(people=2, most=200))
def test_each_persons_records_come_out_sorted(rows):
    built = rows_of(traces_of(rows))
    for person in (0, 1):
        assert [row for row in built if row[0] == person] == sorted(row for row in rows if row[0] == person)


@given(few_records(), st.randoms())
def test_traces_do_not_depend_on_row_order_or_ids(rows, random):
    names = random.sample(range(100), 6)
    other = traces_of([(names[who], *rest) for who, *rest in random.sample(rows, len(rows))])
    for field in ("offsets", "fingerprint", "time_s", "lat"):
        assert np.array_equal(getattr(traces_of(rows), field), getattr(other, field))


def test_people_with_identical_records_get_their_own_draws():
    assert len(set(traces_of([(person, 0, 50, 10) for person in range(20)]).fingerprint)) == 20


@given(few_records(people=20), st.integers(2, 5))
def test_a_sample_does_not_depend_on_the_sharding(rows, shards):
    traces = traces_of(rows)
    (one, count), (many, same_count) = (Shards.of(traces, n).sample(3, Draws(1)) for n in (1, shards))
    assert rows_of(one) == rows_of(many)
    assert count == same_count == traces.people


def test_draws_are_uniform_and_independent_between_purposes():
    keys = np.arange(50_000)
    first, second = Draws(0).about("a").uniform(keys), Draws(0).about("b").uniform(keys)
    assert np.abs(np.sort(first) - np.linspace(0, 1, len(keys))).max() < 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


def test_absurd_dates_do_not_move_the_split():
    rows = [(day % 7, (19_000 + day) * DAY_S, 50, 10) for day in range(100)]
    absurd = [(1, 0, 50, 10), (2, 3, 50, 10), (3, (19_000 - 7 * 1024) * DAY_S, 50, 10)]
    clean, dirty = (Timeline.of(Shards.of(traces_of(some))) for some in (rows, rows + absurd))
    assert (clean.absurd, dirty.absurd) == (0, 3)
    assert clean.split() == dirty.split()


@given(few_records(), st.integers(1, 4))
def test_a_part_of_a_large_release_is_held_as_marks_alone(rows, count):
    traces = traces_of(rows)
    release = Shards.of(traces, count)

    def marked(shard):
        return shard.time_s % 7_200 == 0

    with patch("tracerisk.data.shards.SHARD_RECORDS", 0):
        part = release.keep_for_many_passes(marked)
    part.map(lambda shard: shard.xyz)
    assert rows_of(part.whole()) == rows_of(traces.keep(marked(traces)))
    assert rows_of(part.gather(np.array([1]))) == rows_of(release.keep(marked).gather(np.array([1])))
    assert part.whole().marked is None
    for stored, _ in part.parts:
        assert np.shares_memory(stored.lat, traces.lat)
        assert "xyz" not in vars(stored)
