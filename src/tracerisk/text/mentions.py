"""Which occurrences of a name mean a place, and not a common word or a person."""

import numpy as np
import polars as pl

from tracerisk.text.automaton import UNLISTED_WORD, Automaton
from tracerisk.text.gazetteer import ALTERNATE, SHORT, Gazetteer, states_of

GIVEN_NAMES = """
aaron abraham adam alan albert alex alexander alice amanda amy andrew andy angela ann anna anne anthony arthur
ashley austin barack barbara ben benjamin betty bill billy bob bobby brad brian bruce carl carol catherine charles
charlie charlotte chelsea chris christine christopher claire dakota dan daniel dave david dennis denzel diana
donald dorothy douglas eddie edward elizabeth emily emma eric eugene florence frank fred gary george georgia grace
greg hannah harry helen henry hillary ian jack jacob james jane janet jason jeff jennifer jeremy jerry jessica jim
jimmy joan joe john johnny jon jonathan jordan jose joseph josh juan julia julie justin karen kate katie keith kelly
ken kevin kim kyle larry laura lauren lee leo linda lisa louis lucy luke madison margaret maria marie mark martin
mary matt matthew michael michelle mike mohammed nancy nick nicole olivia orlando paris patrick paul peter phil
rachel ray rebecca richard rick rob robert roger ron rose roy russell ryan sam samuel sandra sandy sara sarah scott
sean simon sofia sophie stephen steve steven susan taylor ted thomas tim todd tom tony tyler victoria vincent
virginia walter whitney william
"""
CUES = {
    "where": "in near at from to across into around outside throughout through visit visiting leaving en em à au nach",
    "part": "north south east west northern southern eastern western central northeast northwest southeast "
    "southwest downtown greater rural",
    "article": "a an my your his her their our this that",
    "title": "mr mrs ms dr sir president senator sen gov governor rep prof lady lord by",
    "given name": GIVEN_NAMES,
    "joining": "and or but is are was were has have had will to as for on with after by since "
    "today tonight now last next",
}
CUE_WORDS = [(word, kind) for kind, words in CUES.items() for word in words.split()]
WEIGHTS = {
    "base": (1.7, 0.9),
    "size": (0.2, 0.2),
    "too_common": (-2.4, -2.2),
    "major": (0.3, 0.2),
    "alternate": (-1.6, -1.3),
    "lower_case": (-2.7, -1.8),
    "lower_and_common": (-2.0, -1.6),
    "tiny": (-1.7, -1.2),
    "code": (0.1, 0.4),
    "after_comma": (0.3, 0.1),
    "where": (0.5, 0.3),
    "not_where": (-1.2, -0.7),
    "in_longer_name": (-0.6, -0.4),
    "before_capital": (-0.9, -0.7),
    "opens": (-0.2, -0.1),
    "headline": (-0.9, -0.7),
    "whole_tag": (0.6, 0.7),
    "part_of_tag": (-2.1, -1.8),
    "shouted": (0.1, 0.6),
    "attribute": (-0.3, -0.2),
    "common_in_headline": (-1.2, -0.8),
    "bare_code": (-1.2, -0.9),
    "small_and_bare": (-0.6, -0.6),
    "frequent": (-0.5, -0.5),
    "after_given_name": (-4.0, -4.0),
    "given_name_before_capital": (-3.0, -2.0),
    "own": (2.0, 2.0),
    "model_place": (0.0, 1.1),
    "model_blind": (0.3, 1.3),
    "model_silent": (0.0, -1.5),
}
"""Each signal's log-odds that an occurrence is a place: without a named-entity model, and with one.

They are a logistic regression on half of GeoCorpora, rounded, and set by hand where that has few examples, as for
`own`. `benchmarks/fitted_weights.py` fits them again.
"""
ZIPF_PER_SIZE, ZIPF_AT_NO_SIZE = 0.62, 0.75
"""A place of a million people is written about 30,000 times in a billion words, and a village a few hundred."""


def name_table(gazetteer: Gazetteer) -> pl.DataFrame:
    """Per distinct name: what its most likely place says for it."""
    places, readings = gazetteer.places, gazetteer.readings
    own = pl.col("kind").is_in(["venue", "feature"])
    about = places.select(
        size=pl.col("population").clip(1_000).log10(), major=pl.col("kind").is_in(["country", "area"]), own=own
    )
    alternate = (pl.col("rank") == ALTERNATE) & ~pl.col("major") & ~pl.col("own")
    names = (
        readings.hstack(about[readings["row"]])
        .group_by("state")
        .agg(
            pl.col("major", "own").max(),
            name_words=pl.col("words").min(),
            most_words=pl.col("words").max(),
            size=(pl.col("size") - 0.5 * alternate).max(),
            alternate=alternate.all(),
            code=(pl.col("rank") == SHORT).any(),
        )
    )
    return names.join(gazetteer.words, on="state", how="left").with_columns(pl.col("zipf").fill_null(0))


def occurrences(texts: pl.Series, gazetteer: Gazetteer) -> pl.DataFrame:
    names = name_table(gazetteer)
    ends, passing = (table["state"].to_numpy(writable=True) for table in (names, gazetteer.passing))
    found = Automaton(ends, passing, states_of([word for word, _ in CUE_WORDS])).matches(texts)
    found = found.hstack(names[found["name"]])
    # Only a hashtag may run a name's words together, and nothing may break one of them up, initials aside.
    words = pl.col("words")
    initials = (pl.col("capitals") == words) & (words == pl.col("letters"))
    return found.filter(
        (words >= pl.col("name_words")) | (pl.col("in_tag") > 0), (words <= pl.col("most_words")) | initials
    )


def signals() -> dict[str, pl.Expr]:
    column = pl.col

    def cue(side: str, *kinds: str) -> pl.Expr:
        return column(f"word_{side}").is_in([n for n, (_, kind) in enumerate(CUE_WORDS) if kind in kinds])

    in_tag = column("in_tag") > 0
    whole_tag = column("whole_tag") > 0
    headline = column("capital_share") > 60
    lower = (column("title_words") < column("words").clip(upper_bound=2 - column("own"))) & ~in_tag
    shouted = column("capitals") == column("letters")
    cased = (column("capitals") > 0) | (column("title_words") == 0)
    code = column("code") & (column("letters") <= 4)
    too_common = (column("zipf") - ZIPF_PER_SIZE * column("size") - ZIPF_AT_NO_SIZE).clip(0) * ~(
        code & shouted & column("major")
    )
    where = cue("before", "where", "part")
    comma = column("mark_before") == ord(",")
    opens = column("opens") > 0
    entity = column("entity")
    bare = ~where & ~comma
    return {
        "base": pl.lit(1),
        "size": column("size") - 5,
        "too_common": too_common,
        "major": column("major"),
        "alternate": column("alternate") & cased,
        "lower_case": lower,
        "lower_and_common": (lower | ~shouted & code) * too_common,
        "tiny": (column("letters") <= 3) & cased & ~(code & shouted),
        "code": code & ~column("major"),
        "after_comma": comma,
        "where": where,
        "not_where": cue("before", "article", "title"),
        "in_longer_name": (column("capital_before") > 0) & ~headline & ~where,
        "before_capital": (column("capital_after") > 0) & ~headline,
        "opens": opens,
        "headline": headline,
        "whole_tag": whole_tag,
        "part_of_tag": in_tag & ~whole_tag,
        "shouted": shouted & ~code,
        "attribute": code & (column("word_after") == UNLISTED_WORD),
        "common_in_headline": too_common * (headline | opens),
        "bare_code": code & ~column("major") & bare,
        "small_and_bare": (5 - column("size")).clip(0) * bare,
        "frequent": column("zipf").clip(0, 4) / 4,
        "after_given_name": cue("before", "given name") & (column("capital_before") > 0),
        "given_name_before_capital": column("state").is_in(states_of(GIVEN_NAMES.split()).tolist())
        & (column("capital_after") > 0)
        & ~where,
        "own": column("own"),
        "model_place": entity == "place",
        "model_blind": (entity != "place") & (in_tag | lower),
        "model_silent": entity == "none",
    }


def accepted(found: pl.DataFrame, *, with_model: bool) -> pl.DataFrame:
    """The likely occurrences. Of two that overlap, the first and then the longer stands."""
    odds = pl.sum_horizontal(WEIGHTS[name][with_model] * signal.cast(pl.Float32) for name, signal in signals().items())
    likely = found.filter(odds > 0).sort("post", "start", "stop", descending=[False, False, True])
    post, start, stop = (likely[name].to_numpy().astype(np.int64) for name in ("post", "start", "stop"))
    return likely.filter((post << 32) + start >= np.append(0, np.maximum.accumulate((post << 32) + stop))[:-1])
