import numpy as np
import polars as pl
from helpers import after_monday, regulars

from tracerisk.data.duplicates import duplicate_ids, same_person
from tracerisk.data.shards import Shards
from tracerisk.io.reader import read


def groups_of(frame, shards=1):
    data = read(frame)
    group = same_person(Shards.of(data.traces, shards))
    return {frozenset(data.ids.filter(group == own)) for own in set(group) if np.sum(group == own) > 1}


def test_whole_and_partial_copies_are_one_person_and_companions_are_not():
    raw = regulars(50, 60)
    copies = {
        "whole": raw.filter(user="1"),
        "part": raw.filter(user="1").head(20),
        "other": raw.filter(user="2").tail(50),
    }
    companion = pl.concat([raw.filter(user="3").head(8), regulars(1, 60, seed=5)])
    added = [rows.with_columns(user=pl.lit(name)) for name, rows in {**copies, "companion": companion}.items()]
    for shards in (1, 3):
        assert groups_of(pl.concat([raw, *added]), shards) == {
            frozenset({"1", "whole", "part"}),
            frozenset({"2", "other"}),
        }


def test_neighbours_at_one_tower_are_not_one_person():
    rng, (people, hours) = np.random.default_rng(0), (100, 48)
    tower = np.where(
        rng.random((people, hours)) < 0.8, np.arange(people)[:, None] % 3, rng.integers(3, 90, (people, hours))
    )
    time = after_monday(np.tile(np.arange(hours) * 3600, people))
    raw = pl.DataFrame(
        {"user": np.arange(people).repeat(hours), "time": time, "lat": 50 + tower.ravel() / 50, "lon": 9.0}
    )
    assert duplicate_ids(same_person(read(raw).shards)) == 0
