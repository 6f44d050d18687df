"""The service's time, and the limits that are measured in it."""

from datetime import UTC, datetime, timedelta

HEARTBEAT = timedelta(seconds=10)

# A worker that has been silent for this long loses its job, and no longer counts as alive.
LEASE = timedelta(seconds=60)


def now() -> datetime:
    return datetime.now(UTC)
