"""Answers a question, or a pasted error, from the stored results."""
