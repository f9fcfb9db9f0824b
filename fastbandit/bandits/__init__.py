"""Bandit policies, environments and regret studies."""
