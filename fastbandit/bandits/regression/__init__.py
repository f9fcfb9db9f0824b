"""Bayesian logistic regression as a scikit-learn classifier."""
