"""The `fp8matrix` command."""
