"""Drafts a manifest: reads names and signatures, and tries the bindings that they suggest."""
