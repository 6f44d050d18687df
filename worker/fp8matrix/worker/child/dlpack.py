"""Reads and writes the type code in a DLPack capsule, with no library in between."""

import ctypes
from typing import Any

# Where the DLTensor starts, in each kind of capsule.
_TENSOR_AT = {b"dltensor": 0, b"dltensor_versioned": 32}
_TYPE_CODE_AT = 20  # In a DLTensor, after its data, device and rank.

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _code(capsule: Any) -> ctypes.c_uint8:
    name = _name(capsule)
    return ctypes.c_uint8.from_address(_pointer(capsule, name) + _TENSOR_AT[name] + _TYPE_CODE_AT)


def type_code(capsule: Any) -> int:
    return _code(capsule).value


def set_type_code(capsule: Any, code: int) -> None:
    _code(capsule).value = code
