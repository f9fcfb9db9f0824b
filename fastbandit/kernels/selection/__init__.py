"""Kernels for feature selection."""
