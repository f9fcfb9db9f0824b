"""Linear and Gaussian models, fitted to eight subsets at once."""
