import json

import numpy as np
import polars as pl
import pytest
from helpers import finding, held_out, key_of, run, saved
from hypothesis import given
from hypothesis import strategies as st

import tracerisk
from tracerisk.data.shards import Shards
from tracerisk.io.reader import read
from tracerisk.linkage.classic.wyci import Wyci
from tracerisk.linkage.lineup import lineups
from tracerisk.linkage.metrics import Ranks


@given(st.integers(0, 12), st.integers(1, 8))
def test_metrics_average_over_tied_positions(above, tied):
    found, ranks = Ranks(np.array([above]), np.array([tied]), 20), np.arange(above, above + tied)
    assert found.hit_precision(5)[0] == pytest.approx(np.mean([(5 - r) / 5 if r < 5 else 0 for r in ranks]))
    assert found.reciprocal_rank()[0] == pytest.approx(np.mean(1 / (ranks + 1)))
    assert found.ndcg()[0] == pytest.approx(np.mean(1 / np.log2(ranks + 2)))
    assert found.auc()[0] == pytest.approx(np.mean((19 - ranks) / 19))


def test_a_lineup_holds_the_match_and_others_who_share_a_place(checkins):
    people = read(checkins).traces
    queries = people.select(np.flatnonzero(people.counts > 60))
    drawn = lineups(Shards.of(people, 2), queries, queries.person, 32, seed=0, cell="exact")
    for q, row in enumerate(drawn):
        assert len(set(row)) == 32
        assert queries.person[q] in row
        assert all(np.isin(people.lat[people.owner == p], queries.lat[queries.owner == q]).any() for p in row)
    assert len(np.unique(drawn)) > 200


def test_the_command_gives_a_table_json_and_a_chart(checkins, tmp_path):
    release, background = held_out(checkins)
    files = [saved(tmp_path, frame, f"{n}.csv") for n, frame in enumerate((release, background, key_of(background)))]
    result = run("benchmark", *files, "--attacks", "wyci,nflx,msq", "--cell", "200m", "--out", tmp_path)
    assert "Top 1" in result.stdout
    assert "<svg" in (tmp_path / "benchmark.html").read_text(encoding="utf-8")
    entries = json.loads((tmp_path / "benchmark.json").read_text())["entries"]
    assert entries[0]["resolution"] == {"cell": "200m"}
    for entry in entries:
        assert np.all(np.diff(entry["curve"]) >= 0)
        assert all(0 <= one["low"] <= one["value"] <= one["high"] <= 1 for one in entry["metrics"].values())
    links = tracerisk.link(release, background, attack="wyci", cell="200m").filter(rank=1)
    right = links.select((pl.col("background_id") == "b" + pl.col("release_id")).mean()).item()
    assert entries[0]["metrics"]["top1"]["value"] == pytest.approx(right, abs=0.02)


def test_rivals_are_also_shown_at_their_best_resolution_and_marked(checkins, tmp_path):
    release, background = held_out(checkins)
    files = [saved(tmp_path, frame, f"{n}.csv") for n, frame in enumerate((release, background, key_of(background)))]
    result = run("benchmark", *files, "--attacks", "wyci", "--tuned", "--out", tmp_path)
    chosen, tuned = json.loads((tmp_path / "benchmark.json").read_text())["entries"]
    assert (chosen["tuned_with_key"], tuned["tuned_with_key"]) == (False, True)
    each = [tracerisk.benchmark(*files, attacks="wyci", cell=cell).entries[0].curve[0] for cell in Wyci.cells]
    assert tuned["curve"][0] == max(each) >= chosen["curve"][0]
    for text in (result.stdout, (tmp_path / "benchmark.html").read_text(encoding="utf-8")):
        assert "wyci*" in text
        assert "with the key" in text


def test_a_wrong_key_scores_at_chance_in_a_lineup(checkins):
    release, background = held_out(checkins)
    key = key_of(background).sort("release_id").with_columns(pl.col("release_id").shuffle(0))
    result = tracerisk.benchmark(release, background, key, attacks=["multiscale", "lrcf"], candidates=32)
    assert result.candidates == 32
    assert all(entry.metrics["top1"].low < 1 / 32 for entry in result.entries)


def test_an_audit_takes_a_published_attack_which_cannot_lower_a_rate(checkins, report):
    both = tracerisk.audit(checkins, attack="nflx", cell="200m")
    for ours, standard in zip(both.linkage[:5], report.linkage[:5], strict=True):
        assert ours.rate >= standard.rate
    same = finding(both.linkage, "same-period")
    assert 0.2 < same.by_attack[-1].rate < same.rate
    assert same.by_attack[-1].attack == "nflx"
    assert "--attack nflx --cell 200m" in both.command
    with pytest.raises(tracerisk.Refusal, match="no `cell`"):
        tracerisk.audit(checkins, cell="200m")
