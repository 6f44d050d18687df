"""Renders the pages' templates."""

import re
import shlex

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fp8matrix.core.archs import CARDS, number
from fp8matrix.core.protocol import API_PREFIX
from fp8matrix.core.runs import DEFAULT_SEED

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _prose(message: str) -> Markup:
    """A message as text, with its `names` set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(message))))


def _cards(arch: str) -> str:
    return ", ".join(CARDS.get(f"sm_{number(arch)}", ("the host",))[:2])


_templates = Environment(
    loader=PackageLoader("fp8matrix.service"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(prose=_prose, cards=_cards, thousands="{:,}".format, command=shlex.join)
_templates.globals.update(API_PREFIX=API_PREFIX, DEFAULT_SEED=DEFAULT_SEED)


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)
