"""Regret studies: from `simulate` to a plan of tasks, their results, and replays."""
