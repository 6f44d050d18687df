"""Says in a line why a file's JSON was refused."""

from pydantic import ValidationError


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    place, message = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
