"""Greedy forward selection of sparse non-negative regressions, from a Gram matrix.

Each movie's column is regressed on a few others by orthogonal least squares with a ridge penalty.
All consequents compete for one budget of rules.
"""

from typing import NamedTuple

import numpy as np

from movierec.core.parallel import map_in_threads, split_range

MAX_ANTECEDENTS = 150  # rules per consequent; more gave no gain on validation data
CANDIDATE_COUNT = 400  # antecedents that are considered for each consequent
BLOCK_SIZE = 32  # consequents whose steps are vectorised together; their factors fit in the cache


class Candidates(NamedTuple):
    """For each consequent (row), the antecedents to choose from, and the pairs' counts.

    A count of 0 marks padding.
    """

    antecedents: np.ndarray
    counts: np.ndarray


def select_candidates(gram: np.ndarray, counts: np.ndarray, min_count: int) -> Candidates:
    """Select each row's most correlated other columns, among those with `min_count` in `counts`."""
    width, norms = min(CANDIDATE_COUNT, len(gram)), np.sqrt(gram.diagonal())

    def select_block(span: tuple[int, int]) -> np.ndarray:
        block = counts[slice(*span)] * (counts[slice(*span)] >= min_count)
        np.fill_diagonal(block[:, span[0] :], 0)
        best = np.argpartition(gram[slice(*span)] / -norms * (block > 0), width - 1)[:, :width]
        best.sort()  # so that the later reads of `gram` are sequential
        return np.array([best, np.take_along_axis(block, best, axis=1)]).astype(np.int32)

    return Candidates(*np.hstack(map_in_threads(select_block, split_range(len(gram), BLOCK_SIZE))))


def select_rules(
    gram: np.ndarray, candidates: Candidates, priorities: np.ndarray, max_rules: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the selected rules' rows and columns in `candidates`, and weights.

    Parameters
    ----------
    gram : ndarray
        The Gram matrix, with the ridge penalties added to its diagonal.
    candidates : Candidates
    priorities : ndarray
        For each consequent, the factor by which a reduction in its squared error is multiplied.
    max_rules : int
    """
    gains = np.zeros((len(gram), MAX_ANTECEDENTS), np.float32)
    selected, threshold = np.zeros(gains.shape, np.int32), 0.0
    order, best_gains = np.argsort(-priorities, kind="stable"), gains[:0, 0]
    # The gain of the last rule within the budget only rises, so no lower gain needs computing.
    for start, stop in split_range(len(gram), BLOCK_SIZE):
        rows = order[start:stop]
        selected[rows], gains[rows] = _select_block(gram, rows, candidates, priorities, threshold)
        best_gains = np.append(best_gains[best_gains > threshold], gains[rows])
        if len(best_gains) > max_rules:
            threshold = max(threshold, np.partition(best_gains, -max_rules - 1)[-max_rules - 1])
    # A rule depends on its consequent's earlier ones, and the stable sort takes those first.
    cells = np.argsort(-gains, axis=None, kind="stable")[: min(max_rules, np.count_nonzero(gains))]
    rule_counts = np.bincount(cells // MAX_ANTECEDENTS, minlength=len(gram))
    weights = np.zeros(gains.shape, np.float32)
    for consequent in np.flatnonzero(rule_counts).tolist():
        antecedents = candidates.antecedents[
            consequent, selected[consequent, : rule_counts[consequent]]
        ]
        weights[consequent, : len(antecedents)] = _solve_positive(gram, antecedents, consequent)
    consequents, steps = np.nonzero(weights)
    return consequents, selected[consequents, steps], weights[consequents, steps]


def _select_block(
    gram: np.ndarray,
    consequents: np.ndarray,
    candidates: Candidates,
    priorities: np.ndarray,
    threshold: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each consequent's candidate columns in selection order, and their decreasing gains.

    This is a pivoted Cholesky factorisation. `covariances` and `variances` are those of each
    candidate's residual, after projection on the antecedents that are already selected.
    """
    antecedents, rows = candidates.antecedents[consequents], np.arange(len(consequents))
    covariances, variances = gram[consequents[:, None], antecedents], gram.diagonal()[antecedents]
    scales = (candidates.counts[consequents] > 0) * priorities[consequents, None]
    factors = np.empty((len(rows), MAX_ANTECEDENTS, antecedents.shape[1]), np.float32)
    selected, gains = np.zeros(factors.shape[:2], np.int32), np.zeros(factors.shape[:2], np.float32)
    previous_gains = np.full(len(rows), np.inf, np.float32)
    for step in range(MAX_ANTECEDENTS):
        reductions = np.maximum(covariances, 0) ** 2 / variances * scales
        best = reductions.argmax(axis=1)
        previous_gains = np.minimum(previous_gains, reductions[rows, best])
        if previous_gains.max() <= threshold:
            break
        selected[:, step], gains[:, step] = best, previous_gains
        factor = gram.take(antecedents[rows, best, None] * len(gram) + antecedents)
        factor -= (factors[rows, :step, best][:, None] @ factors[:, :step])[:, 0]
        norms = np.sqrt(variances[rows, best])[:, None]
        factors[:, step] = factor = factor / norms * (previous_gains > 0)[:, None]
        covariances -= factor * (covariances[rows, best, None] / norms)
        variances = np.maximum(variances - factor**2, 1e-6)
        scales[rows, best] = 0
    return selected, gains


def _solve_positive(gram: np.ndarray, antecedents: np.ndarray, consequent: int) -> np.ndarray:
    """Solve for the weights of `antecedents`, repeatedly dropping those that are not positive."""
    weights, mask = np.zeros(len(antecedents)), np.ones(len(antecedents), bool)
    system, targets = gram[np.ix_(antecedents, antecedents)], gram[consequent, antecedents]
    while True:
        weights[mask] = np.linalg.solve(system[mask][:, mask].astype(float), targets[mask])
        if (weights[mask] > 0).all():
            return weights * mask
        mask &= weights > 0
