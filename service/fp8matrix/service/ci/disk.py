"""Whether this replica's own disk has the room that its work needs."""

import tempfile
from http import HTTPStatus

from fp8matrix.core.settings import data_dir
from fp8matrix.service.db import work
from fp8matrix.service.db.database import Database
from fp8matrix.service.errors import RefusedError

_PROBE = bytes(1 << 16)


class NoRoomError(RefusedError):
    status = HTTPStatus.SERVICE_UNAVAILABLE


def check(database: Database) -> None:
    """Large bodies and git's output pass through temporary files. Only tasks use the data folder."""
    needed = {"temporary": None} | ({"data": data_dir()} if work.is_expected(database) else {})
    for name, folder in needed.items():
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(_PROBE)
        except OSError as error:  # The reply needs no token, so it does not give the path.
            cause = "there is none" if isinstance(error, FileNotFoundError) else error.strerror
            raise NoRoomError(f"this replica cannot write to its {name} folder: {cause}.") from error
