"""The database's Alembic migrations. Each file in `versions/` starts with its schema's number."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

VERSION_TABLE = "alembic_version"

_FOLDER = Path(__file__).parent
NEWEST = max(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))


class UnknownSchemaError(Exception):
    """No migration leads from or to it."""


def schema_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    schema: str | None = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    return schema


def upgrade(connection: Connection, schema: str = NEWEST) -> None:
    """Brings the database to that schema, inside the caller's transaction."""
    if schema_of(connection) == schema:
        return
    # Importing Alembic takes longer than most commands' own work.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    try:
        command.upgrade(config, schema)
    except CommandError as error:
        raise UnknownSchemaError(str(error)) from error
