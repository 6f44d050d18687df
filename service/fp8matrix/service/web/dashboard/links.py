"""Where things are: in the service, and among the files of a static site."""

import re
from urllib.parse import quote, urlencode
from zlib import crc32

from fp8matrix.core.fleet.protocol import API_PREFIX
from fp8matrix.service.common.schemas import CellSummary


def url(path: str, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value}
    return f"{path}?{urlencode(given, doseq=True, safe=',*/@')}" if given else path


class Links:
    is_live = True
    home = "/"

    def asset(self, name: str) -> str:
        return f"/static/{name}"

    def cell(self, cell: CellSummary) -> str:
        return cell.url.removeprefix(API_PREFIX)

    def place(self, target: str, arch: str, op: str, version: str) -> str:
        return url(f"/cells/{target}/{arch}/{quote(op, safe='')}", version=version)

    def matrix(self, **parameters: object) -> str:
        return url("/", **parameters)


class SiteLinks(Links):
    """All of a site's pages lie in one folder, so that it works under any path, and from a disk."""

    is_live = False
    home = "index.html"

    def asset(self, name: str) -> str:
        return f"static/{name}"

    def cell(self, cell: CellSummary) -> str:
        return f"{self.op(cell.target, cell.row)}#{cell.arch}"

    def op(self, target: str, op: str) -> str:
        is_plain = re.fullmatch(r"[a-z0-9_.]{1,100}", op)
        return f"op.{target}.{op if is_plain else crc32(op.encode())}.html"

    def matrix(self, **parameters: object) -> str:
        kind = next((kind for kind in ("target", "arch") if parameters.get(kind)), None)
        return f"{kind}.{parameters[kind]}.html" if kind else self.home
