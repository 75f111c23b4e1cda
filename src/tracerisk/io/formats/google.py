"""Google location history: Takeout's records and monthly files, and the exports of Android and iOS."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

Record = dict[str, Any]


def google_records(document: Any) -> Iterator[Record] | None:
    """None if the document is not one of Google's."""
    if isinstance(document, list):
        first = document[0] if document else {}
        on_ios = "startTime" in first and not {
            "visit",
            "activity",
            "timelinePath",
            "timelineMemory",
        }.isdisjoint(first)
        return _segments(document, []) if on_ios else None
    if any("latitudeE7" in fix for fix in document.get("locations", [])[:100]):
        return ({"time": _stamp(fix, "timestamp"), **_e7(fix)} for fix in document["locations"])
    if "timelineObjects" in document:
        return _monthly(document["timelineObjects"])
    if "semanticSegments" in document or "rawSignals" in document:
        return _segments(document.get("semanticSegments", []), document.get("rawSignals", []))
    return None


def _stamp(entry: Record, name: str) -> Any:
    return entry.get(name, entry.get(f"{name}Ms"))


def _e7(place: Record) -> Record:
    degrees: Record = {"lat": None, "lon": None}
    for name, keys in (("lat", ("latitudeE7", "latE7")), ("lon", ("longitudeE7", "lngE7"))):
        if text := place.get(keys[0], place.get(keys[1])):
            # Some exports wrote negative numbers as unsigned 32-bit ones.
            degrees[name] = (int(text) - 2**32 * (int(text) >= 2**31)) / 1e7 if text.lstrip("-").isdigit() else text
    return degrees


def _monthly(objects: list[Record]) -> Iterator[Record]:
    for entry in objects:
        if visit := entry.get("placeVisit"):
            start, end = (_stamp(visit["duration"], name) for name in ("startTimestamp", "endTimestamp"))
            yield {"time": start, "end_time": end, **_e7(visit.get("location", {}))}
        elif trip := entry.get("activitySegment"):
            yield {"time": _stamp(trip["duration"], "startTimestamp"), **_e7(trip.get("startLocation", {}))}
            for point in trip.get("simplifiedRawPath", {}).get("points", []):
                yield {"time": _stamp(point, "timestamp"), **_e7(point)}
            yield {"time": _stamp(trip["duration"], "endTimestamp"), **_e7(trip.get("endLocation", {}))}


def _point(place: Any) -> Record:
    """From `52.5°, 13.4°` on Android or `geo:52.5,13.4` on iOS, bare or under `latLng`."""
    text = place.get("latLng", place.get("LatLng")) if isinstance(place, dict) else place
    lat, _, lon = (text or "").removeprefix("geo:").replace("°", "").partition(",")
    return {"lat": lat, "lon": lon}


def _segments(segments: list[Record], signals: list[Record]) -> Iterator[Record]:
    for segment in segments:
        start = segment["startTime"]
        end = segment.get("endTime")
        if visit := segment.get("visit"):
            yield {
                "time": start,
                "end_time": end,
                **_point(visit.get("topCandidate", {}).get("placeLocation")),
            }
        if trip := segment.get("activity"):
            yield {"time": start, **_point(trip.get("start"))}
            yield {"time": end, **_point(trip.get("end"))}
        for step in segment.get("timelinePath", []):
            minutes = float(step.get("durationMinutesOffsetFromStartTime", 0))
            time = step.get("time") or (datetime.fromisoformat(start) + timedelta(minutes=minutes)).isoformat()
            yield {"time": time, **_point(step.get("point"))}
    for signal in signals:
        if fix := signal.get("position"):
            yield {"time": fix.get("timestamp"), **_point(fix)}
