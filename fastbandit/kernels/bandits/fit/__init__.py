"""The batch fit: the mode of a logistic model's posterior, and the precision there.

laplace      the loss, and Newton's method with a line search; start here
newton       the fit's memory, and two ways to solve for a Newton step
lbfgs        a quicker route to the mode for large dense batches
dual_ascent  a quicker route for sparse batches
regression   the kernels that `OnlineLogisticRegression` calls
"""
