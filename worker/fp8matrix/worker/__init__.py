"""Builds a kernel set, runs it in child processes and reports the results."""
