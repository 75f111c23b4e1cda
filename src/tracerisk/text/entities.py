"""A named-entity model's opinion on each occurrence."""

import polars as pl

from tracerisk.errors import optional
from tracerisk.messages import progress
from tracerisk.text.models import load_model

POSTS_PER_BATCH = 32
"""Larger batches waste more on padding."""
PLACE_LABELS = ("LOC", "GPE", "FAC", "location")


def entities(texts: pl.Series, model_name: str) -> pl.DataFrame:
    """`post, from, to, entity`: spans of characters that are a `place` or some `other` kind of name."""
    tokenizer, model = load_model(model_name, "AutoModelForTokenClassification")
    torch = optional("torch", "text", "A language model")
    order = texts.str.len_chars().arg_sort()
    rows: list[list[int | str]] = []
    for first in range(0, len(order), POSTS_PER_BATCH):
        if first % (30 * POSTS_PER_BATCH) == 0:
            progress(f"Finding names: {first:,} of {len(order):,} posts")
        posts = order.slice(first, POSTS_PER_BATCH)
        batch = tokenizer(
            texts.gather(posts).to_list(),
            padding=True,
            truncation=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        spans = batch.pop("offset_mapping").tolist()
        with torch.no_grad():
            labels = model(**batch).logits.argmax(dim=-1).tolist()
        for n, post in enumerate(posts):
            previous_word, open_kind = None, ""
            for word, (start, stop), label in zip(batch.word_ids(n), spans[n], labels[n], strict=True):
                position, _, kind = model.config.id2label[label].rpartition("-")
                if (
                    word is not None
                    and open_kind
                    and (word == previous_word or (kind == open_kind and position != "B"))
                ):
                    rows[-1][2] = stop
                elif word is not None and word != previous_word and kind != "O":
                    rows.append([post, start, stop, "place" if kind in PLACE_LABELS else "other"])
                    open_kind = kind
                elif word != previous_word:
                    open_kind = ""
                previous_word = word
    return pl.DataFrame(rows, {"post": pl.Int32, "from": pl.Int32, "to": pl.Int32, "entity": pl.String}, orient="row")


def with_entities(found: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """Each occurrence gains the `entity` of the span that it lies in, or `none`, and that span's ends."""
    found = found.drop("entity").sort("post", "start")
    joined = found.join_asof(
        spans.sort("post", "from"), left_on="start", right_on="from", by="post", check_sortedness=False
    )
    inside = (pl.col("start") < pl.col("to")).fill_null(False)
    return joined.with_columns(entity=pl.when(inside).then("entity").otherwise(pl.lit("none")))


def widened(mentions: pl.DataFrame) -> pl.DataFrame:
    """Where the model marks a longer place, such as "Brooklyn Bowl", the known name in it locates the whole."""
    whole = (pl.col("entity") == "place") & (pl.len().over("post", "from", "entity") == 1) & (pl.col("in_tag") == 0)
    return mentions.with_columns(
        start=pl.when(whole).then("from").otherwise("start"),
        stop=pl.when(whole).then(pl.max_horizontal("to", "stop")).otherwise("stop"),
    )
