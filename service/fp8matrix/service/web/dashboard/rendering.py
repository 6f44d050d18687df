"""The pages' templates, with their filters, for the service and for static sites."""

import re
from datetime import datetime
from itertools import accumulate

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fp8matrix.core.fleet.protocol import API_PREFIX
from fp8matrix.core.formats.dtypes import DTYPES
from fp8matrix.core.report import advice, commands, wording
from fp8matrix.core.results.archs import CPU
from fp8matrix.core.results.cells import EVERYDAY_OPS, counted, listed
from fp8matrix.core.text.safe import clipped, printable
from fp8matrix.service.common import access
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.db import work
from fp8matrix.service.matrix import records
from fp8matrix.service.web.dashboard import looks
from fp8matrix.service.web.dashboard.links import Links, url
from fp8matrix.suites import catalog


def _prose(message: str) -> Markup:
    """A message as text, with its `names` set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(printable(message)))))


def _breakable(op: str) -> Markup:
    """So that a narrow column breaks an id after a dot, and not inside a dtype."""
    return Markup(".<wbr>").join(op.split("."))


def _cards(arch: str, room: int = 16) -> str:
    """As many as fit in so many characters, and at least one."""
    lists = list(accumulate(wording.cards(arch), "{}, {}".format)) or ["the host" if arch == CPU else ""]
    return max((each for each in lists if len(each) <= room), key=len, default=lists[0])


def _when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M UTC")


def _may(viewer: access.Viewer, scope: str, target: str | None = None) -> bool:
    """Only for showing a button. The API decides."""
    return (
        viewer is not None
        and access.has_scope(viewer, Scope(scope))
        and (not target or access.covers(viewer, target))
    )


def templates(links: Links) -> Environment:
    environment = Environment(
        loader=PackageLoader("fp8matrix.service.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        prose=_prose,
        breakable=_breakable,
        printable=printable,
        clipped=clipped,
        cards=_cards,
        thousands="{:,}".format,
        counted=counted,
        listed=listed,
        when=_when,
        short=records.short,
        look=looks.look,
        bar=looks.bar,
    )
    environment.globals.update(
        API_PREFIX=API_PREFIX,
        CHECKS_SUBMITTER=work.SUBMITTER,
        SUITES=catalog.OPS.suites,
        DTYPES=[dtype.name for dtype in DTYPES],
        EVERYDAY_OPS=EVERYDAY_OPS,
        VERDICTS=wording.VERDICTS,
        EVIDENCE=wording.EVIDENCE,
        how=wording.how,
        advise=advice.advise,
        grounds=advice.grounds,
        script=commands.script,
        links=links,
        url=url,
        may=_may,
    )
    return environment


LIVE = templates(Links())
