"""Drafts a manifest from the kernels in a folder."""
