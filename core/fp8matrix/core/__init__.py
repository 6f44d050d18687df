"""Names, records and pure functions that every other part shares."""
