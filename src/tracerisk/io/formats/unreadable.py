"""Formats that hold location data and that tracerisk does not read, each with a way to convert it."""

import re

from tracerisk.errors import Refusal
from tracerisk.io.formats.files import File

SIGN_BYTES = 512
"""Every format below shows what it is within so many."""

_TO_GPX = "Convert it to GPX, as with: gpsbabel -i {} -f FILE -o gpx -F track.gpx"
_BY_GDAL = "Convert it to a GeoPackage, as with: ogr2ogr data.gpkg FILE"
_BY_PANDAS = "Load it with pandas.{} and pass the frame, or save that as Parquet."
_UNPACK = "Unpack it, or pack it as a zip."

# What it is, its endings, how its content starts, and the remedy.
FORMATS = (
    ("a Garmin FIT file", ".fit", rb".{8}\.FIT", _TO_GPX.format("garmin_fit")),
    ("a Garmin TCX file", ".tcx", rb".*<TrainingCenterDatabase", _TO_GPX.format("gtrnctr")),
    ("an NMEA log", ".nmea .nma", rb"(.*\n)?\$G[A-Z]{4},", _TO_GPX.format("nmea")),
    ("an IGC flight log", ".igc", rb"A.*\nHFDTE", _TO_GPX.format("igc")),
    (
        "an OwnTracks recorder file",
        ".rec",
        rb'[^\t\n]+\t[^\t\n]*\t\{[^\n]*"_type"',
        "Convert it to JSON Lines, as with: cut -f 3 FILE > fixes.jsonl",
    ),
    (
        "an SQLite database",
        ".sqlite .sqlite3 .db",
        rb"SQLite format 3\x00",
        "Export the table as CSV, as with: sqlite3 -csv -header FILE 'select * from TABLE' > data.csv",
    ),
    ("a DuckDB database", ".duckdb", rb".{8}DUCK", "Export the table with: copy TABLE to 'data.parquet'"),
    ("an Access database", ".mdb .accdb", rb".{4}Standard (Jet|ACE) DB", "Export the table as CSV."),
    ("an SQL dump", ".sql", None, "Load it into its database, and export the table as CSV."),
    ("a FlatGeobuf file", ".fgb", rb"fgb\x03", _BY_GDAL),
    ("a GML or MapInfo file", ".gml .mif", None, _BY_GDAL),
    ("an Esri file geodatabase", ".gdbtable", None, _BY_GDAL),
    ("a dBASE table, or a part of a Shapefile", ".dbf .shx", None, "Name the .shp file, or save the table as CSV."),
    ("an HDF5 or NetCDF file", ".h5 .hdf5 .hdf .nc", rb"\x89HDF|CDF[\x01\x02]", "Save the table as Parquet."),
    ("a MATLAB file", ".mat", rb"MATLAB \d", "Save the table as CSV with writetable."),
    ("an R data file", ".rds .rda .rdata", None, "Save the table as CSV with write.csv."),
    ("a Python pickle or NumPy array", ".pkl .pickle .npy .npz", rb"\x80[\x02-\x05]|\x93NUMPY", "Save it as Parquet."),
    ("an SPSS file", ".sav .zsav", rb"\$FL[23]", _BY_PANDAS.format("read_spss")),
    ("a Stata file", ".dta", rb"<stata_dta>", _BY_PANDAS.format("read_stata")),
    ("a SAS file", ".sas7bdat .xpt", None, _BY_PANDAS.format("read_sas")),
    ("an ORC file", ".orc", rb"ORC[\x00-\x1f]", _BY_PANDAS.format("read_orc")),
    ("an Avro file", ".avro", rb"Obj\x01", "Load it with polars.read_avro, and save that as Parquet."),
    ("a Protocol Buffers file, such as GTFS Realtime", ".pb .pbf", None, "Decode it to CSV or JSON Lines."),
    ("a 7z or RAR archive", ".7z .rar", rb"7z\xbc\xaf|Rar!\x1a", _UNPACK),
    ("a tar archive", ".tar .tgz", rb".{257}ustar", _UNPACK),
    ("a PDF document", ".pdf", rb"%PDF-", "Ask for the table behind it."),
    ("a web page", ".html .htm", rb"(?i:\s*<(!doctype html|html))", "Download the file itself, or save it as CSV."),
    ("an XML file", ".xml", rb"(\xef\xbb\xbf)?\s*<\?xml", "If it is GPX or KML, end its name so. Or save it as CSV."),
)


def refuse_known_format(file: File, start: bytes) -> None:
    """`start` is the beginning of the file's content, which counts for more than its name."""
    by_content = [one for one in FORMATS if one[2] and re.match(one[2], start[:SIGN_BYTES], re.DOTALL)]
    by_ending = [one for one in FORMATS if file.suffix in one[1].split()]
    for what, _, _, remedy in by_content + by_ending:
        raise Refusal(f"it is {what}, which tracerisk does not read. {remedy}")
