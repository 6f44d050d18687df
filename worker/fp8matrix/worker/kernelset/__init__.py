"""From a manifest to a target: which kernel or function stands behind each op."""
