"""Tells the user of the faults whose codes kernels leave, since they cannot raise on a GPU."""

import warnings

from fastbandit.kernels.bandits.layout import BAD_CHANCES, FIT_UNFINISHED, NAN_SCORE


def report(code: float) -> None:
    """Raise for a fault in a user's rule or model, or warn of a fit that did not converge."""
    if code == NAN_SCORE:
        raise ValueError(
            "the policy's rule or model gave an arm the score NaN: look for the root or logarithm "
            "of a negative number, or 0/0, and mind that an untried arm has a huge variance"
        )
    if code == BAD_CHANCES:
        raise ValueError("the policy's rule gave chances that are negative, NaN or do not sum to 1")
    if code == FIT_UNFINISHED:
        from sklearn.exceptions import ConvergenceWarning  # slow to import, and seldom needed

        warnings.warn(
            "a logistic fit did not reach its mode, so an arm's posterior is approximate; huge or "
            "nearly parallel features are the usual cause, and rescale=True the usual cure",
            ConvergenceWarning,
            stacklevel=4,
        )
