"""Wrapper feature selection by bee swarm."""
