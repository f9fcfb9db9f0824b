"""Linear algebra for one lane of float64, with vectors along rows or features."""
