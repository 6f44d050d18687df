"""Queue, store, matrix, API and dashboard."""
