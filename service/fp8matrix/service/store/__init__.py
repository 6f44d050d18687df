"""Tables, and every query."""
