"""GeoPackage, Shapefile and KML, through GDAL.

GDAL picks its driver by content, and some of its drivers follow links to other files and to the network. So it is given
only content that was checked to be of the format at hand.
"""

import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from tracerisk.errors import Refusal, optional
from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import Table
from tracerisk.io.options import ReadOptions

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
KML_STYLING = ("id", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")
"""Fields that GDAL gives every placemark, and that say nothing about the data."""


def read_geopackage(file: File, options: ReadOptions) -> Table:
    if file.start(16) != b"SQLite format 3\0":
        raise Refusal("it is damaged or no GeoPackage. Export it again.")

    def chosen(layers: list[str]) -> list[str]:
        if options.sheet not in layers and len(layers) > 1:
            raise Refusal(f"the layers {layers} could each hold the data. Pass --sheet NAME.")
        return [options.sheet] if options.sheet and options.sheet in layers else layers

    rows, crs = _read(file.content(), "GeoPackage", chosen)
    return Table(rows.lazy(), crs=crs)


def read_shapefile(file: File, options: ReadOptions) -> Table:
    if file.start(4) != b"\0\0\x27\x0a":
        raise Refusal("it is damaged or no Shapefile. Export it again.")
    parts = {ending: part for ending in SHAPEFILE_PARTS if (part := file.beside(ending))}
    if lacking := [ending for ending in (".shx", ".dbf") if ending not in parts]:
        raise Refusal(f"this Shapefile lacks its {' and '.join(lacking)}. Keep all of its files together.")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for ending, part in {".shp": file, **parts}.items():
            archive.writestr(f"shapes{ending}", part.read())
    rows, crs = _read(packed.getvalue(), "Shapefile", list, options.encoding)
    return Table(rows.lazy(), crs=crs)


def read_kml(file: File, options: ReadOptions) -> Table:
    """All folders together, as one person's unless a field names people."""
    text = file.read().lstrip()
    limits.check_xml(text)
    root = ElementTree.fromstring(text)
    if root.tag.rpartition("}")[2] != "kml":
        raise Refusal("it is damaged or no KML. Export it again.")
    # A new document of the placemarks alone, so that no link in the file reaches GDAL.
    kml = ElementTree.Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = ElementTree.SubElement(kml, "Document")
    ElementTree.SubElement(document, "name").text = "placemarks"
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for placemark in root.iter("Placemark"):
        tracks = placemark.findall(".//Track")
        document.extend([point for track in tracks for point in _points_of(track, placemark)] or [placemark])
    # GDAL tells a format by the start of a file, which must hold nothing of the user's.
    document.text = " " * 4_096
    rows, _ = _read(ElementTree.tostring(kml), "KML", list)
    rows = rows.drop(KML_STYLING, strict=False).rename({"begin": "start_time", "end": "end_time"}, strict=False)
    return Table(pl.LazyFrame([column for column in rows if column.count()]), one_person=True)


def _points_of(track: ElementTree.Element, placemark: ElementTree.Element) -> list[ElementTree.Element]:
    """GDAL keeps only the first and last time of a track, so each of its fixes becomes a placemark."""
    times = track.findall("when")
    points = []
    for number, coordinates in enumerate(track.findall("coord")):
        point = ElementTree.Element("Placemark")
        point.extend([*placemark.findall("name"), *placemark.findall("ExtendedData")])
        ElementTree.SubElement(point, "TimeStamp").extend(times[number : number + 1])
        position = ElementTree.SubElement(ElementTree.SubElement(point, "Point"), "coordinates")
        position.text = ",".join((coordinates.text or "").split())
        points.append(point)
    return points


def _read(
    content: Path | bytes, name: str, chosen: Callable[[list[str]], list[str]], encoding: str | None = None
) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows of the chosen layers, and the system of their geometry."""
    pyogrio = optional("pyogrio", "gis", f"Reading a {name}")
    frames = []
    crs = {}
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            for layer in chosen([layer for layer, geometry in pyogrio.list_layers(content) if geometry]):
                about, _, shapes, fields = pyogrio.raw.read(
                    content, layer=layer, encoding=encoding, datetime_as_string=True
                )
                columns = {field: values.tolist() for field, values in zip(about["fields"], fields, strict=True)}
                frames.append(pl.DataFrame(columns | {"geometry": pl.Series(shapes.tolist(), dtype=pl.Binary)}))
                crs = {"geometry": about["crs"]} if about["crs"] else {}
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise Refusal(f"it is damaged or no {name}. Export it again.") from error
    if not frames:
        raise Refusal("it has no records. Export it again.")
    return pl.concat(frames, how="diagonal_relaxed"), crs
