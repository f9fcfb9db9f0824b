"""The policy classes: each checks its settings, and names a model and a rule."""
