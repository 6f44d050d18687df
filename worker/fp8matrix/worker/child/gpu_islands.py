"""Islands of GPU memory between unmapped addresses, made with the driver's virtual memory calls."""

from typing import Any

import cupy
from cuda.bindings import driver

from fp8matrix.suites.check.subject import ISLAND_BYTES, ISLAND_PITCH

MOST_ISLANDS = 32  # More than any op has operands.


class _DriverError(Exception):
    """A call of the driver failed."""


def _call(function: Any, *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status:
        raise _DriverError(status.name)
    return results[0] if results else None


class GpuIslands:
    """They last as long as the process."""

    def __init__(self, device: int) -> None:
        self._device, self._count = device, 0
        self.start: Any = None

    def _add(self) -> None:
        if self.start is None:
            size = (MOST_ISLANDS + 2) * ISLAND_PITCH
            address = int(_call(driver.cuMemAddressReserve, size, ISLAND_PITCH, 0, 0))
            self.start = cupy.cuda.MemoryPointer(
                cupy.cuda.UnownedMemory(address, size, self, self._device), 0
            )
        memory, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
        memory.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (memory.location, access.location):
            location.type, location.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, self._device
        address = self.start.ptr + (self._count + 1) * ISLAND_PITCH
        _call(
            driver.cuMemMap, address, ISLAND_BYTES, 0, _call(driver.cuMemCreate, ISLAND_BYTES, memory, 0), 0
        )
        _call(driver.cuMemSetAccess, address, ISLAND_BYTES, [access], 1)
        self._count += 1

    def map(self, count: int) -> str | None:
        try:
            while self._count < count:
                self._add()
        except _DriverError as error:
            return f"no pages can be unmapped here: {error}"
        return None
