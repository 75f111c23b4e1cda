import bz2
import gzip
import lzma

import polars as pl
import pytest
from helpers import CLEAN, records, saved
from hypothesis import given
from hypothesis import strategies as st

import tracerisk
from tracerisk import Refusal

TEXT = CLEAN.write_csv()
HEADER, BODY = TEXT.split("\n", 1)


@given(
    separator=st.sampled_from([",", ";", "\t", "|"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoted=st.booleans(),
    decimal_comma=st.booleans(),
    case=st.sampled_from([str.upper, str.title, " {} ".format]),
    above=st.sampled_from(["", "\ufeff", "Export, March\n\n", "# Date: 2024-04-01\nUser,someone\n", "sep=;\n"]),
    below=st.sampled_from(["", "\n\n", "  \n", "{0}{0}{0}\n", "Total{0}{0}9{0}9\n"]),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(
    tmp_path, separator, line_end, quoted, decimal_comma, case, above, below
):
    text = CLEAN.rename(case).write_csv(
        separator=separator, decimal_comma=decimal_comma, quote_style="always" if quoted else "necessary"
    )
    path = saved(tmp_path, (above + text + below.format(separator)).replace("\n", line_end))
    assert records(path) == records(CLEAN)
    assert tracerisk.inspect(path).rows_read == 24


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace(",", ", "),
        CLEAN.write_csv(quote_style="always").replace('","', '", "'),
        TEXT.replace(",", " "),
        TEXT.replace("\n", ",\n"),
        f"{HEADER}\n,UTC,deg,deg\n{BODY}",
        f"Who,When,Position,\n{TEXT}",
        f"```csv\n{TEXT}```\n",
        TEXT.replace("\nu1", f"\n{HEADER}\nu1", 1),
    ],
)
def test_other_habits_of_saving(tmp_path, text):
    assert records(saved(tmp_path, text)) == records(CLEAN)
    assert tracerisk.inspect(tmp_path / "data.csv").rows_read == 24


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress)])
def test_compressed_files_are_read_whole_or_refused(tmp_path, ending, pack):
    packed = pack(TEXT.encode())
    assert records(saved(tmp_path, packed, f"a.tsv.{ending}")) == records(CLEAN)
    for damaged in (packed[:-20], packed[:40] + bytes(20) + packed[60:], TEXT):
        with pytest.raises(Refusal, match="truncated or damaged"):
            records(saved(tmp_path, damaged, f"b.csv.{ending}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    frame = CLEAN.with_columns(id=pl.col("id") + "é")
    path = saved(tmp_path, frame.write_csv().encode(encoding))
    with pytest.raises(Refusal, match="`encoding`"):
        records(path)
    assert records(path, encoding=encoding) == records(frame)


def test_without_a_header_columns_go_by_number(tmp_path):
    path = saved(tmp_path, BODY)
    with pytest.raises(Refusal, match="no header"):
        records(path)
    assert records(path, id="1", time="2", lat="3", lon="4") == records(CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (HEADER, "no records"),
        (f"{HEADER}\n,,,\n", "no records"),
        (TEXT.replace("40.", "40,"), "more cells than the header"),
        (TEXT.replace("u1", '"u1', 1), "quotation mark"),
    ],
)
def test_broken_text_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Refusal, match=cause):
        records(saved(tmp_path, text))


@given(st.lists(st.tuples(st.integers(0, len(TEXT)), st.sampled_from([*',;"\n\r\0 -:9é', ""])), max_size=4))
def test_any_damage_gives_a_full_account_or_a_refusal(tmp_path, edits):
    text = TEXT
    for at, character in edits:
        text = text[:at] + character + text[at + 1 :]
    try:
        found = tracerisk.inspect(saved(tmp_path, text))
    except Refusal as refusal:
        assert str(refusal).startswith(str(tmp_path))
    else:
        assert found.rows_read == found.records + sum(found.excluded.values())
