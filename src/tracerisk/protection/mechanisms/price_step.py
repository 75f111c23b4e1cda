"""`--price-step`: release trips' prices, rounded."""

from dataclasses import replace

import numpy as np
import polars as pl

from tracerisk.io.trips import multiplier
from tracerisk.protection.changed_records import ChangedRecords
from tracerisk.protection.knowledge import ProtectionKnowledge
from tracerisk.protection.mechanisms.mechanism import Mechanism, ReleaseToCheck
from tracerisk.protection.secret import Secret

DIGITS = 6
"""Beyond these, a multiple of the step shows only the error of floating point."""


class PriceStep(Mechanism):
    setting = "price_step"

    def apply(self, records: ChangedRecords, secret: Secret) -> ChangedRecords:
        if records.columns is None or records.price is None:
            return records
        step = self.recipe.price_step or 1
        rounded = ((multiplier(pl.col(records.price)) / step).round() * step).round(DIGITS)
        return replace(records, columns=records.columns.with_columns(rounded.alias(records.price)))

    def inform(self, knowledge: ProtectionKnowledge) -> ProtectionKnowledge:
        """The attacker knows every further column as it is released, so there is nothing to add."""
        return knowledge

    def check(self, to_check: ReleaseToCheck) -> str | None:
        step = self.recipe.price_step or 1
        prices = np.zeros(0) if to_check.prices is None else to_check.prices
        if np.any(np.abs(prices - np.rint(prices / step) * step) > 10.0**-DIGITS):
            return "its prices are not multiples of that step"
        return None
