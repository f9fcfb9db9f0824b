"""Learners: how a batch of feedback reaches the arms' models."""
