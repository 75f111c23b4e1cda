import socket
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import first_picks, held_out, key_of, run, saved, traces_of
from hypothesis import given
from hypothesis import strategies as st

import tracerisk
from tracerisk.data.geo import distance_m
from tracerisk.data.shards import Shards
from tracerisk.io.options import ReadOptions
from tracerisk.linkage.multiscale.compare import compare
from tracerisk.text.automaton import Automaton
from tracerisk.text.geoparser import geoparse_posts
from tracerisk.text.own_places import read_own_places
from tracerisk.text.spelling import name_states

TIME = "2024-03-14T06:00:00Z"


def posts(*texts, **columns):
    return pl.DataFrame({"id": "a", "time": TIME, "text": texts, **columns})


def found(*texts, **options):
    return tracerisk.geoparse(posts(*texts), **options)


def near(record, lat, lon):
    return distance_m(record["lat"][0], record["lon"][0], lat, lon) < 60_000


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("Flying from São Paulo to Zurich tomorrow", ["São Paulo", "Zurich"]),
        ("stuck in SAO PAULO and Zu\u0308rich again", ["SAO PAULO", "Zürich"]),
        ("Snow! #NewYork #sanfrancisco", ["NewYork", "sanfrancisco"]),
        ("Back in the U.S. after a week in Haiti", ["U.S.", "Haiti"]),
        ("渋谷でランチ、それから京都へ", ["渋谷", "京都"]),
        ("Reading a nice book on my mobile, tell us if you want to go", []),
        ("Michael Jordan and Paris Hilton had a chat", []),
        ("@Berlin posted https://example.org/Madrid/London", []),
    ],
)
def test_names_are_found_however_written_and_common_words_are_not(text, mentions):
    assert found(text)["mention"].to_list() == mentions


@given(
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(" ".join), min_size=1, unique=True),
    st.lists(st.sampled_from("abcd"), max_size=12),
)
def test_the_automaton_finds_what_a_plain_search_finds(names, words):
    final, _, passing = name_states(pl.Series(names))
    text = " ".join(words)
    matches = Automaton(final, np.unique(passing), final[:0]).matches(pl.Series([text.upper()]))
    expected = {(at, n) for n, name in enumerate(names) for at in range(len(text)) if text.startswith(name, at)}
    assert set(matches.select("start", "name").rows()) == expected


def test_a_name_is_resolved_by_size_post_account_and_release():
    assert near(found("I live in Paris"), 48.85, 2.35)
    assert near(found("I live in Paris, Texas"), 33.66, -95.55)
    assert near(found("Rain in Birmingham", "Driving across Alabama", "Back in Huntsville"), 33.52, -86.8)
    table = posts("Rain in Birmingham", lat=None, lon=None).cast({"lat": float, "lon": float})
    assert near(geoparse_posts(table, None, None), 52.48, -1.9)
    assert near(geoparse_posts(table, None, None, Shards.of(traces_of([(0, 0, 33.5, -86.8)]))), 33.52, -86.8)


def test_a_country_is_not_a_point_and_a_geotag_wins():
    records = tracerisk.geoparse(
        posts("Off to Japan", "Off to Kyoto", "Off to Japan", lat=[None, 0.0, 50.0], lon=[None, 0.0, 9.0])
    )
    assert records["place"].to_list() == ["Japan", "Kyoto", "geotag"]
    assert records["precision_m"][0] > 300_000 > 20_000 > records["precision_m"][1] > records["precision_m"][2] == 0
    assert records["lat"][2] == 50


def test_within_a_vague_place_no_candidate_is_nearer_than_another():
    candidates, query = traces_of([(0, 0, 50, 10), (1, 0, 50.3, 10), (2, 0, 55, 10)]), traces_of([(0, 0, 50, 10)])
    records = compare(candidates, replace(query, precision_m=np.array([50_000.0])), np.array([[0, 1, 2]])).records
    assert np.array_equal(records[0], records[1])
    assert records[2, 24] < records[0, 24] / 100


def test_a_chain_is_weak_evidence_for_all_its_branches():
    venues = pl.DataFrame({"name": ["Bean Barn"] * 3 + ["Zorbo's"], "lat": [50.0, 50.05, 50.1, 50.2], "lon": 9.0})
    assert found("Coffee at Bean Barn, then Zorbo's", gazetteer=venues).select(
        "lat", pl.col("precision_m") > 5_000
    ).rows() == [(50.05, True), (50.2, False)]
    table = posts("Coffee at Bean Barn", lat=None, lon=None).cast({"lat": float, "lon": float})
    records = geoparse_posts(table, read_own_places(venues, ReadOptions()), None, Shards.of(traces_of([(0, 0, 50, 9)])))
    assert records.select("lat", "weight").rows() == [(50, 1 / 3), (50.05, 1 / 3), (50.1, 1 / 3)]


def test_a_geonames_dump_adds_its_places(tmp_path):
    cells = [
        "1",
        "Quaxwold",
        "Quaxwold",
        'Kwakswold,"Qx',
        "50.5",
        "9.5",
        "P",
        "PPL",
        "DE",
        "",
        "05",
        *[""] * 3,
        "120",
        *[""] * 4,
    ]
    record = found("We drove to Kwakswold", gazetteer=saved(tmp_path, "\t".join(cells) + "\n", "DE.txt"))
    assert record.select("place", "lat", "lon").rows() == [("Quaxwold", 50.5, 9.5)]


def test_the_command_reads_posts_as_saved_and_uses_no_network(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    text = 'Export\n\nUser;Date;Time;Tweet\n=1;14.03.2024;06:00;"Hello;\nfrom Reykjavik"\n=1;;;In Oslo\n'
    result = run("geoparse", saved(tmp_path, text), "--out", tmp_path / "records.csv")
    assert "1 blank time" in result.stderr
    header, record = (tmp_path / "records.csv").read_text().splitlines()
    assert header.startswith("id,time,lat,lon,mention,place")
    assert record.startswith("'=1,2024-03-14T06:00:00,64.1")
    with pytest.raises(tracerisk.Refusal, match="text"):
        tracerisk.geoparse(posts("x").rename({"text": "other"}))


@pytest.mark.usefixtures("brief_training")
def test_link_and_audit_take_posts_as_the_background(checkins):
    release, known = held_out(checkins, 6)
    name = pl.format(
        "Zq{}",
        pl.struct("lat", "lon")
        .hash()
        .cast(str)
        .str.slice(0, 9)
        .str.replace_many(list("0123456789"), list("abcdefghij")),
    )
    venues = checkins.select("lat", "lon", name=name).unique()
    lie = pl.int_range(pl.len()) % 3 == 0
    texts = known.select("id", "time", text="Here at " + pl.when(lie).then(name.shuffle(0)).otherwise(name))
    texts = texts.with_columns(text=pl.when(pl.col("id") == texts["id"][0]).then(pl.lit("nothing")).otherwise("text"))
    from_text, from_truth = (
        tracerisk.link(release, texts, gazetteer=venues),
        tracerisk.link(release, known.filter(~lie)),
    )
    assert first_picks(from_text)["right"].mean() > 0.85 * first_picks(from_truth)["right"].mean()
    report = tracerisk.audit(
        release, background=texts, key=key_of(known), gazetteer=venues, known=500, attack="lrcf", cell="50m"
    )
    assert report.linkage[-1].rate > 0.3
    assert "The background is posts" in report.notes[0]


def test_a_model_is_only_ever_loaded_from_disk(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    with pytest.raises(tracerisk.Refusal, match="tracerisk download no/such-model"):
        found("In Oslo", ner_model="no/such-model")

    # A model that takes every word for part of one place.
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    transformers.BertTokenizer(vocab=dict(zip(tokens, range(5), strict=True))).save_pretrained(tmp_path)
    sizes = {
        "hidden_size": 4,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 4,
        "vocab_size": 5,
    }
    model = transformers.BertForTokenClassification(transformers.BertConfig(**sizes, id2label={0: "O", 1: "I-LOC"}))
    model.classifier.bias.data[1] = 99
    model.save_pretrained(tmp_path)
    assert found("Oslo harbour", ner_model=str(tmp_path)).select("mention", "place").rows() == [
        ("Oslo harbour", "Oslo")
    ]
    assert not attempts
