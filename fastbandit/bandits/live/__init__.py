"""A live policy's arrays, and the checks on what callers pass to it."""
