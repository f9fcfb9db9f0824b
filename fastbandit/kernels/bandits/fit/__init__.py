"""The mode of a logistic posterior, given a batch of rows."""
