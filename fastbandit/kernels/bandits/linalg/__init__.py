"""Linear algebra in float64 for one model at a time, with SIMD along rows or features.

vectors    dot products and scaled additions
matrices   a batch's feature matrix X, with its products X·w and Xᵀ·r
precision  a normal distribution held as the factors of its precision matrix

Arguments are views of a caller's memory. Nothing allocates, and nothing checks a length.
"""
