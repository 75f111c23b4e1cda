"""GPX tracks, routes and waypoints."""

from xml.etree import ElementTree

from tracerisk.io.formats import limits
from tracerisk.io.formats.files import File
from tracerisk.io.formats.table import Table, from_records
from tracerisk.io.options import ReadOptions

POINTS = ("trkpt", "rtept", "wpt")


def read_gpx(file: File, options: ReadOptions) -> Table:
    text = file.read().lstrip()
    limits.check_xml(text)
    points = (element for element in ElementTree.fromstring(text).iter() if element.tag.endswith(POINTS))
    # GPX times are in UTC even where a device leaves out the Z.
    records = ({"time_utc": one.findtext("{*}time"), "lat": one.get("lat"), "lon": one.get("lon")} for one in points)
    return Table(from_records(records), one_person=True)
