"""Recipe files: where one may be written."""

from pathlib import Path

from tracerisk.errors import Refusal
from tracerisk.io.options import Target
from tracerisk.io.output.tables import without_ending
from tracerisk.io.output.targets import content_of
from tracerisk.protection.recipe import Recipe

TABLE_ENDINGS = ("", ".csv", ".tsv", ".txt", ".parquet", ".xlsx")


def as_recipe(given: Recipe | Target) -> Recipe:
    return given if isinstance(given, Recipe) else Recipe.load(given)


def recipe_target(recipe: Recipe, named: Target | None, out: Target | None) -> list[Path]:
    """The file to write the recipe to, unless it is there already. A recipe that differs is never lost."""
    if not named and not out:
        return []
    target = Path(named) if named else Path(out or "").with_name(f"{without_ending(Path(out or ''))}.recipe.json")
    content = content_of(target)
    if content is None:
        return [target]
    try:
        stored = Recipe.from_json(content)
    except Refusal:
        stored = None
    if stored == recipe:
        return []
    if not named and stored and stored.to_json() == content and _is_only_output(Path(out or "")):
        return [target]  # an earlier run wrote it, for the very file that this run replaces
    raise Refusal(
        f"{target} holds other settings, and would be lost. To apply them, pass --recipe {target} and no protection "
        f"option. Otherwise move it, or pass {'--recipe' if named else '--out'} another name."
    )


def _is_only_output(out: Path) -> bool:
    """`p.csv` and `p.parquet` would share one recipe."""
    names = (without_ending(out) + ending + packed for ending in TABLE_ENDINGS for packed in ("", ".gz"))
    return out.is_file() and not any(out.with_name(name).is_file() for name in names if name != out.name)
