"""The matrix."""

from fastapi import APIRouter

from fp8matrix.service.routes.parameters import Before, Caller, Store, VersionName, Wanted
from fp8matrix.service.schemas import CellDetail, Matrix, TargetList
from fp8matrix.service.store import matrix, targets

router = APIRouter(tags=["matrix"])


@router.get("/matrix")
def read_matrix(database: Store, viewer: Caller, wanted: Wanted) -> Matrix:
    """Each target's newest version. A filter takes lists with commas. An untested cell is absent."""
    return matrix.read(database, viewer, wanted)


@router.get("/cells/{target}/{arch}/{op:path}")
def read_cell(
    database: Store,
    viewer: Caller,
    target: str,
    arch: str,
    op: str,
    version: VersionName = "",
    before: Before = None,
) -> CellDetail:
    """A cell's whole result, with its environment and history."""
    return matrix.detail(database, viewer, target, arch, op, version, before)


@router.get("/targets")
def list_targets(database: Store, viewer: Caller) -> TargetList:
    """The targets that workers have announced, and the projects that you may see."""
    return targets.listing(database, viewer)
