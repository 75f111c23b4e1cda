"""Read the files that a recipe's choice needs. One that chooses nothing is refused: it is likely the wrong one."""

from dataclasses import dataclass

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import Traces
from tracerisk.errors import Refusal
from tracerisk.inference.sensitive import KINDS, sensitive_places
from tracerisk.io.areas import Areas
from tracerisk.io.columns.choosing import listing
from tracerisk.io.columns.names import words
from tracerisk.io.formats.sources import blamed_on, open_table
from tracerisk.io.options import Readable, ReadOptions
from tracerisk.io.pairs import numbers_in
from tracerisk.io.places import read_pois
from tracerisk.io.release import Release
from tracerisk.messages import notice
from tracerisk.protection.choice import ChosenFiles
from tracerisk.protection.recipe import Recipe, RecipeWithFiles


@dataclass(frozen=True)
class ChoiceSources:
    chosen_people: Readable | None = None
    chosen_areas: Readable | None = None
    pois: Readable | None = None

    def check(self, recipe: Recipe) -> None:
        """Before anything is read."""
        choices = (recipe.dropped, recipe.coarsened)
        for name, given in (("people", self.chosen_people), ("areas", self.chosen_areas)):
            is_named = any(getattr(choice, name) for choice in choices)
            if is_named and given is None:
                raise Refusal(f"The protection chooses {name}. Pass --chosen-{name} FILE with them.")
            if given is not None and not is_named:
                raise Refusal(
                    f"Nothing is done with --chosen-{name}. The protection must name {name} in --drop or --coarsen."
                )
        if self.pois is None and any(choice.kinds for choice in choices):
            raise Refusal("The protection chooses kinds of place. Pass --pois FILE with category, lat and lon.")

    def added_to(self, recipe: Recipe, data: Release, options: ReadOptions) -> Recipe:
        self.check(recipe)
        if not recipe.drop and not recipe.coarsen:
            return recipe
        if recipe.dropped.is_by_place or recipe.coarsened.is_by_place:
            data.need_coordinates("Choosing by place")
        files = ChosenFiles(
            _persons(self.chosen_people, data, options),
            _areas(self.chosen_areas, data, options),
            _places(self.pois, recipe, options),
        )
        return RecipeWithFiles(**recipe.settings, chosen=files)


def _persons(source: Readable | None, data: Release, options: ReadOptions) -> Array:
    if source is None:
        return np.zeros(0, np.int64)
    with blamed_on(source):
        table = open_table(source, ReadOptions(encoding=options.encoding))
        accepted = [("id",), ("old", "id"), *map(words, data.summary.layout.person)]
        names = [name for name in table.names if words(name) in accepted]
        if len(names) != 1:
            raise Refusal(f"it needs one column named id, or as in the data, and has: {listing(table)}.")
        ids = table.rows.select(table.text(names[0])).collect().to_series().drop_nulls().unique()
        persons = numbers_in(data, ids).drop_nulls().unique()
        if not len(persons):
            raise Refusal(
                f"none of its ids is in the data, which has such ids as {data.ids.min()!r}. "
                "List the original's ids as it spells them, not pseudonyms."
            )
        if (persons < len(data.ids)).sum() == len(data.ids):
            raise Refusal("it lists everyone. Keep only the rows of the people whom you choose.")
    if len(persons) < len(ids):
        notice(f"{len(ids) - len(persons):,} of the {len(ids):,} chosen ids are not in the data.")
    return persons.to_numpy()


def _areas(source: Readable | None, data: Release, options: ReadOptions) -> Areas | None:
    if source is None:
        return None
    areas = Areas.read(source, options)
    if not any(data.shards.map(_any_inside, areas)):
        with blamed_on(source):
            raise Refusal("no record lies in its areas. Check the order of latitude and longitude, and the radius.")
    return areas


def _any_inside(shard: Traces, areas: Areas) -> bool:
    return bool(areas.hold(shard.lat, shard.lon).any())


def _places(source: Readable | None, recipe: Recipe, options: ReadOptions) -> dict[str, Array]:
    if source is None or not (recipe.dropped.kinds or recipe.coarsened.kinds):
        return {}
    places = sensitive_places(read_pois(source, options))
    for kinds in (recipe.dropped.kinds, recipe.coarsened.kinds):
        lacking = [kind for kind in kinds if kind not in places]
        if lacking and (len(kinds) < len(KINDS) or not places):
            with blamed_on(source):
                raise Refusal(
                    f"none of its categories is of the kind {lacking[0]!r}. Pass a list that has such places."
                )
    return places
