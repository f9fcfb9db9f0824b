"""What computes scores: a compiled backend for each family of models, and scikit-learn."""
