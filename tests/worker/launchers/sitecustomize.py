"""Lets a child give a launcher the addresses of operands in the host's memory."""

import numpy as np

from fp8matrix.worker.child.host_memory import HostMemory

HostMemory.at = lambda memory, offset: np.uint64(memory._from(offset).ctypes.data)
