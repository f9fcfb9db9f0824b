"""The data of a search, checked: its table, target, estimator, score and splits."""
