"""The process in which code under test runs."""
