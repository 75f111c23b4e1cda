"""`tracerisk purpose`."""

from collections.abc import Callable
from pathlib import Path
from typing import Unpack

import polars as pl

from tracerisk.api.arguments import files_in
from tracerisk.api.trip_inputs import labelled, trip_sources
from tracerisk.assessment.trip_purpose import predict_and_evaluate
from tracerisk.compute.draws import Draws
from tracerisk.errors import Refusal
from tracerisk.inference.purposes.models import MODELS
from tracerisk.inference.purposes.study import OWN_PRICE, Study, in_fixed_order
from tracerisk.io.options import Readable, Reading, Target
from tracerisk.io.output.tables import tables_at, write_table
from tracerisk.io.output.targets import check_writable
from tracerisk.io.saved_layout import read_options
from tracerisk.io.trips import read_trips, trip_table
from tracerisk.messages import progress
from tracerisk.report.trip_purpose import FILES, PurposeReport


def purpose(
    trips: Readable,
    train: Readable,
    *,
    pois: Readable | None = None,
    transit: Readable | None = None,
    prices: Readable | None = None,
    release_holds_prices: bool = False,
    model: str = "boosted",
    names: Readable | None = None,
    text_model: str | None = None,
    seed: int = 0,
    out: Target | None = None,
    report: Target | None = None,
    evaluated: Callable[[PurposeReport], object] | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Learn purposes from the `train` trips and predict those of `trips`, as `trip, purpose, probability`.

    Labels come from a purpose column, or else from destination text: by keywords, or by a classifier trained on `names`
    (`name, category`), which `text_model` makes a fine-tuned language model. The evaluation is written into the folder
    `report`, and passed to `evaluated`.

    The model sees hourly mean prices and, with `release_holds_prices`, each trip's own.
    """
    options = read_options(**reading)
    draws = Draws(seed).about("purpose")
    if model not in MODELS:
        raise Refusal(f"There is no model {model!r}. Pass --model one of: {', '.join(MODELS)}.")
    check_writable(
        [*files_in(report, FILES), *tables_at(out)],
        (trips, train, pois, transit, prices, names, *options.inputs),
    )
    progress("Reading")
    known = trip_table(read_trips(train, options))
    to_predict = read_trips(trips, options)
    asked = trip_table(to_predict)
    sources = trip_sources(pois, transit, prices, options)
    both, from_text = labelled(pl.concat([known, asked]), names, text_model, options, seed)
    asked = in_fixed_order(both.slice(len(known)).with_row_index("row"), draws)
    study = Study.of(in_fixed_order(both.head(len(known)), draws), asked.drop("row"), sources, draws)
    if release_holds_prices and OWN_PRICE not in study.features:
        raise Refusal(
            "--release-holds-prices needs a price column in both trip files. Add it, or leave the option out."
        )
    predicted, finding = predict_and_evaluate(study, model, from_text, release_holds_prices)
    table = asked.select("row", "trip").hstack(predicted).sort("row").drop("row")
    result = PurposeReport(finding, on_given_trips=bool(asked["purpose"].count()))
    if out:
        write_table(table, out)
    if report:
        result.write(Path(report))
    if evaluated:
        evaluated(result)
    return to_predict.trip_column.restore(table, "trip")
