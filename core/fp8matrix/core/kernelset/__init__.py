"""What a manifest names on disk. Workers read it to build, and the service to make bundles."""
