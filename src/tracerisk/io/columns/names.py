"""What column names usually mean."""

import re
import unicodedata
from functools import lru_cache


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


PERSON = word_set(
    "user uid person rider customer subscriber passenger member individual participant respondent account "
    "client employee student patient visitor traveler traveller driver author subject owner usuario nutzer "
    "benutzer utilisateur email pseudonym"
)
DEVICE = word_set("device card smartcard imsi imei msisdn maid idfa gaid aaid caid advertising ad phone mac tag sim")
VEHICLE = word_set("vehicle taxi cab car truck mmsi")
HOUSEHOLD = word_set("household house hh hhid hhno houseid family dwelling sampno sampn hogar vivienda haushalt menage")
TRACK = word_set("traj trajectory tid track trace")
ID = word_set("id uuid guid identifier hash hashed key no nr num number code token anon anonymous pseudo local")
LAT = word_set("lat latitude latitud latitudine breite breitengrad")
LON = word_set("lon lng long longitude longitud longitudine lange laenge langengrad laengengrad")
GEOMETRY = word_set("geometry geom wkt wkb point coordinates coords centroid")
MOMENT = word_set(
    "timestamp datetime time ts epoch unixtime zeit zeitstempel zeitpunkt uhrzeit hora heure horodatage tst"
)
HOUR = word_set("hour hours hr hh hora heure ora stunde uur")
DATE = word_set("date datum fecha day")
START = word_set(
    "start started starting origin orig from pickup pu o begin board boarding entry source src departure depart on in"
)
END = word_set(
    "end ended ending finished finish dest destination to dropoff drop do d stop alight alighting exit dst "
    "arrival arrive off out"
)
PLACE = word_set("stop station place venue location loc cell tower antenna site zone poi node bts ap area")
PRICE = word_set("multiplier surge")
CATEGORY = word_set("category categories cat kind type amenity class fclass")
_FILLER = word_set(
    "gps utc gmt unix at tracked recorded created checkin check event name stamp ms trip tap geohash h3 hex "
    "duration background release"
)
KNOWN = (
    HOUSEHOLD - {"hhid", "houseid"}
    | PERSON
    | DEVICE
    | VEHICLE
    | TRACK
    | ID
    | LAT
    | LON
    | GEOMETRY
    | MOMENT
    | DATE
    | START
    | END
    | PLACE
    | _FILLER
)
_TELLING = PERSON | DEVICE | LAT | LON | GEOMETRY | MOMENT | DATE | PLACE | word_set("id x y t at geohash h3 name text")
_GLUABLE = sorted((word for word in KNOWN if len(word) > 2 or word == "id"), key=len, reverse=True)


@lru_cache(4_096)
def words(name: str) -> tuple[str, ...]:
    """`pickupLatitude`, `Pickup Latitude (°)` and `pickuplatitude` all give `pickup, latitude`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name[:200]) if not unicodedata.combining(c))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?i:(?<=[a-z]{3})(?=e[67]\b))", " ", plain)
    return tuple(part for word in re.findall(r"[^\W_]+", spaced.lower()) for part in _unglued(word) or (word,))


def _unglued(word: str) -> tuple[str, ...] | None:
    if word in KNOWN:
        return (word,)
    if len(word) <= 30:
        for head in _GLUABLE:
            if word.startswith(head) and len(word) > len(head) + 1 and (tail := _unglued(word[len(head) :])):
                return (head, *tail)
    return None


def header_score(cells: list[str], named: list[str]) -> int:
    """How many of a row's cells read like the names of columns that tracerisk looks for."""
    asked = {words(name) for name in named if not name.isdigit()}
    found = [words(cell) for cell in cells]
    return sum(one in asked or (len(one) <= 5 and not _TELLING.isdisjoint(one)) for one in found if one)


def distinct(names: list[str]) -> list[str]:
    """Names that a frame can hold: none blank, none repeated."""
    seen: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name.strip() or f"column {number}"
        while name in seen:
            name += f" ({number})"
        seen[name] = None
    return list(seen)
