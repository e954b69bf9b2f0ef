"""The one way in which a verdict's time is written."""

from datetime import UTC, datetime


def timestamp(moment: datetime | None = None) -> str:
    """Return that moment, or this one, in ISO 8601 and UTC."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")
