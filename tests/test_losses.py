import numpy as np
import pytest
from scipy.special import log_softmax, xlogy

from sgdtool.losses import Loss
from sgdtool.settings import CLASS_LOSSES, LOSSES

PARAMETER = 0.3
OF_MARGIN = {
    "log": lambda z: np.logaddexp(0, -z),
    "hinge": lambda z: np.maximum(0, 1 - z),
    "squared-hinge": lambda z: np.maximum(0, 1 - z) ** 2,
    "smooth-hinge": lambda z: np.where(z < 0, 0.5 - z, np.maximum(0, 1 - z) ** 2 / 2),
    "modified-huber": lambda z: np.where(z < -1, -4 * z, np.maximum(0, 1 - z) ** 2),
    "perceptron": lambda z: np.maximum(0, -z),
}
OF_SCORE = {
    "squared": lambda s, y: (s - y) ** 2 / 2,
    "huber": lambda s, y: np.where(abs(s - y) < PARAMETER, (s - y) ** 2 / 2, PARAMETER * (abs(s - y) - PARAMETER / 2)),
    "epsilon-insensitive": lambda s, y: np.maximum(0, abs(s - y) - PARAMETER),
    "quantile": lambda s, y: np.maximum(PARAMETER * (y - s), (1 - PARAMETER) * (s - y)),
    "poisson": lambda s, y: np.exp(s) - y + xlogy(y, y) - y * s,
}
CASES = [(name, 1) for name in LOSSES] + [(name, 5) for name in CLASS_LOSSES]


def draw(outputs):
    rng = np.random.default_rng(0)
    return 2 * rng.standard_normal((500, outputs)), rng.integers(0, max(outputs, 2), 500)


@pytest.mark.parametrize(("name", "outputs"), CASES)
def test_losses_follow_their_formulas(name, outputs):
    scores, targets = draw(outputs)
    if name in OF_SCORE:
        expected = OF_SCORE[name](scores[:, 0], targets)
    elif name == "log" and outputs > 1:
        expected = -log_softmax(scores, axis=1)[np.arange(500), targets]
    else:
        signs = 2 * np.eye(max(outputs, 2))[targets][:, -outputs:] - 1
        expected = OF_MARGIN[name](signs * scores).sum(axis=1)
    np.testing.assert_allclose(Loss(name, PARAMETER).assess(scores, targets)[0], expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("name", "outputs"), CASES)
def test_slopes_match_finite_differences(name, outputs):
    scores, targets = draw(outputs)
    loss = Loss(name, PARAMETER)
    for k, nudge in enumerate(1e-6 * np.eye(outputs)):
        difference = loss.assess(scores + nudge, targets)[0] - loss.assess(scores - nudge, targets)[0]
        np.testing.assert_allclose(loss.assess(scores, targets)[2][:, k], difference / 2e-6, rtol=1e-5, atol=1e-5)


def test_extreme_scores_give_finite_losses():
    for scores in ([[1e30], [-1e30]], [[1e30, 0, -1e30], [-1e30, 1e30, 0]]):
        assert all(np.isfinite(part).all() for part in Loss("log").assess(np.array(scores), np.zeros(2)))
