"""Serves a service with this machine's GPUs."""
