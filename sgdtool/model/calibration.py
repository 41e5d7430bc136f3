"""Scores to probabilities.

The logits are slope · score + offset, with one slope and an offset for each output. For one output this is Platt's
method ("Probabilistic Outputs for Support Vector Machines", 1999). For several classes the logits go through softmax.
"""

from dataclasses import dataclass

import numpy as np

from sgdtool.data.rows import Array

# How logits become probabilities: each by itself; against each other; or each by itself, and then divided by their sum.
LINKS = SIGMOID, SOFTMAX, SHARES = "sigmoid", "softmax", "shares"
ITERATIONS = 50


@dataclass(frozen=True)
class Calibration:
    link: str
    slope: float
    offsets: Array

    def as_json(self) -> dict[str, object]:
        return {"link": self.link, "slope": self.slope, "offsets": (self.offsets + 0.0).tolist()}

    def probabilities(self, scores: Array) -> Array:
        return np.asarray(np.exp(self.log_probabilities(scores)))

    def log_probabilities(self, scores: Array) -> Array:
        logs: Array = self.slope * scores + self.offsets
        if self.link != SOFTMAX:
            logs = np.minimum(logs, 0) - np.log1p(np.exp(-np.abs(logs)))
        if self.link != SIGMOID:
            logs -= logs.max(axis=1, keepdims=True)
            logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return logs

    def log_losses(self, scores: Array, truth: Array) -> Array:
        """Of each row, where `truth` has each output's true share."""
        losses: Array = -np.einsum("ik,ik->i", self.log_probabilities(scores), truth)
        if self.link == SIGMOID:
            losses -= np.einsum(
                "ik,ik->i", Calibration(SIGMOID, self.slope, -self.offsets).log_probabilities(-scores), 1.0 - truth
            )
        return losses


def fit_calibration(link: str, scores: Array, truth: Array, weights: Array) -> Calibration:
    """By Newton's method, on scores of rows that the model had not learned.

    The truth is softened by about one row and the offsets are held near each other, so that a small or separable sample
    does not give certainty.
    """
    rows, outputs = scores.shape
    unit = float(np.quantile(np.abs(scores), 0.9)) or 1.0
    scores, weights = scores / unit, weights * (rows / weights.sum())
    truth = (truth * rows + 1 / outputs) / (rows + (1 if link == SOFTMAX else 2 / outputs))
    ridge = np.diag(np.r_[1e-6, np.full(outputs, 1.0 + 1e-6)])
    ridge[1:, 1:] -= 1 / outputs

    def cost(point: Array) -> float:
        return float(
            Calibration(link, point[0], point[1:]).log_losses(scores, truth) @ weights + point @ ridge @ point / 2
        )

    point = np.zeros(1 + outputs)
    least = cost(point)
    for _ in range(ITERATIONS):
        p = Calibration(link, point[0], point[1:]).probabilities(scores)
        errors, spreads = (p - truth) * weights[:, None], p * weights[:, None] * (1 if link == SOFTMAX else 1 - p)
        gradient = np.r_[np.vdot(errors, scores), errors.sum(axis=0)] + ridge @ point
        hessian = ridge + np.diag(np.r_[np.vdot(spreads, scores**2), spreads.sum(axis=0)])
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("ik,ik->k", spreads, scores)
        if link == SOFTMAX:
            means = np.c_[np.einsum("ik,ik->i", p, scores), p]
            hessian -= means.T @ (means * weights[:, None])
        step = np.linalg.solve(hessian, gradient)
        if not gradient @ step > 1e-7 * rows:
            break
        while not (trial := cost(point - step)) <= least and np.abs(step).max() > 1e-12:
            step /= 2
        point, least = point - step, trial
    if point[0] <= 0:  # the scores say nothing, and must not be read backwards
        shares = weights @ truth / rows
        point = np.r_[1e-6, np.log(shares if link == SOFTMAX else shares / (1 - shares))]
    return Calibration(link, float(point[0]) / unit, point[1:])
