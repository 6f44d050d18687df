"""What `fp8matrix matrix` and `fp8matrix explain` read, and how they print it."""
