"""Files that keep the scores of a search, so that it can be resumed."""
