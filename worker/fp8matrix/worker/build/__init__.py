"""Compiles modules, caches them, and reads what they declare."""
