"""Off-policy evaluation: what a policy would earn, estimated from the log of another.

`evaluate` reads the `log`, asks the `targets` (the evaluated policies) for their chances, and has
the `estimators` turn these into a term for each row. `intervals` says how sure their mean is.
"""
