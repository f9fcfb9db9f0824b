"""Plain NumPy, SciPy and scikit-learn twins of the compiled methods."""
