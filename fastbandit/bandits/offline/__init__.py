"""Estimates of a policy's reward from another policy's log."""
