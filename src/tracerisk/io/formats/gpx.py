"""GPX tracks, routes and waypoints."""

from xml.parsers import expat

from tracerisk.errors import Refusal
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import Table, from_records
from tracerisk.io.options import ReadOptions

POINTS = ("trkpt", "rtept", "wpt")


def read_gpx(file: File, options: ReadOptions) -> Table:
    points: list[dict[str, str]] = []
    path: list[str] = []

    def enter(tag: str, attributes: dict[str, str]) -> None:
        path.append(tag.rpartition(":")[2])
        limits.check(len(path), limits.NESTING, "levels of nesting", "Export it again.")
        if path[-1] in POINTS:
            # GPX times are in UTC even where a device leaves out the Z.
            points.append({"time_utc": "", "lat": attributes.get("lat", ""), "lon": attributes.get("lon", "")})

    def text(data: str) -> None:
        if len(path) > 1 and path[-1] == "time" and path[-2] in POINTS:
            points[-1]["time_utc"] += data

    def entity(*_: object) -> None:
        raise Refusal("it declares XML entities, which GPX never needs and bombs are made of. Export it again.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.EndElementHandler = lambda _: path.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = text, entity
    try:
        parser.Parse(file.read().lstrip(), True)
    except expat.ExpatError as error:
        raise Refusal(f"it is not valid XML, or is incomplete ({error}). Export it again.") from error
    return Table(from_records(points), one_person=True)
