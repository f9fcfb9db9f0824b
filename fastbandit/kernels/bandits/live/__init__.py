"""The entry points of a live policy."""
