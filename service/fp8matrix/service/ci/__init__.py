"""Checks a repository's commits, and tells its forge what changed."""
