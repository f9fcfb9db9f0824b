"""Nearest neighbours for eight similar subsets at once."""
