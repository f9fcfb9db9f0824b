"""Compiled code over flat arrays. Nothing here validates input or does I/O."""
