"""Writes the script that shows a failing cell with no fp8matrix installed."""
