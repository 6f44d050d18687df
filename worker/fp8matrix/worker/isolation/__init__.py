"""Runs one job in a process tree of its own, and confines it when it is a stranger's bundle."""

from fp8matrix.worker.isolation.isolated import run_isolated
from fp8matrix.worker.isolation.launch import StoppedError
from fp8matrix.worker.isolation.limits import Limits
from fp8matrix.worker.isolation.probe import confinement_problem

__all__ = ["Limits", "StoppedError", "confinement_problem", "run_isolated"]
