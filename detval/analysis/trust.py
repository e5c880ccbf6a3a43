"""How often a detection like this one is right, learnt from the evaluation itself."""

import numpy as np

# Before any evidence, the detection that ranks as far down as there are objects is right half the
# time, and the odds fall with the square of the rank.
_PRIOR = np.array([0.0, -2.0])
_NEWTON_STEPS = 12


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """From the highest score down. Tied scores share the middle of their places."""
    _, which, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[which]


def learn_trust(ranks: np.ndarray, is_right: np.ndarray, is_judged: np.ndarray) -> np.ndarray:
    """A logistic regression on the logarithm of `ranks`, which are in units of all objects."""
    features = np.stack([np.ones(len(ranks)), np.log(ranks)], axis=1)
    known, weights = features[is_judged], _PRIOR.copy()
    for _ in range(_NEWTON_STEPS):
        chances = _logistic(known @ weights)
        slope = known.T @ (is_right[is_judged] - chances) - (weights - _PRIOR)
        curvature = known.T * (chances * (1 - chances)) @ known + np.eye(len(weights))
        step = np.linalg.solve(curvature, slope)
        weights += step / max(1, np.abs(step).max())
    return _logistic(features @ weights)


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
