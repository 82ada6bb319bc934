"""Softmax regression: the weights under which each query's right candidates are the likeliest."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from indexer.search.weights import Weights

_RIDGE = 0.3
_MAX_STEPS = 50
_TOLERANCE = 0.01  # A step that moves no weight further than this is the last.
_PADDING_SCORE = -1e9  # The score of the padding after a query's last candidate.

Array = NDArray[np.float64]


class Example(NamedTuple):
    """One query's candidates."""

    repository: str
    signals: Sequence[Mapping[str, float]]
    gains: Sequence[float]  # Each candidate's relevance.
    weight: float = 1.0  # In the loss.


class SoftmaxRegression:
    def __init__(self, examples: Sequence[Example], weights: Weights, fixed: Collection[str] = ()) -> None:
        """Prepare to fit the signals in `weights`. The `fixed` ones keep their weight."""
        self._weights = weights
        self._fixed = fixed
        self._repositories = np.array([example.repository for example in examples])
        self._example_weights = np.array([[example.weight] for example in examples])
        shape = (len(examples), max(len(example.gains) for example in examples))
        self._signals = np.zeros((*shape, len(weights)))
        self._gains = np.zeros(shape)
        self._padding = np.full(shape, _PADDING_SCORE)
        for row, example in enumerate(examples):
            for column, signals in enumerate(example.signals):
                self._signals[row, column] = [signals.get(name, 0) for name in weights]
                self._gains[row, column] = example.gains[column]
                self._padding[row, column] = 0

    def fit(self, without: Collection[str] = (), left_out: str = "") -> Weights:
        """Fit on all repositories but `left_out`, by Newton's method, as the loss is convex."""
        rows = (self._repositories != left_out) & self._gains.any(axis=1)
        signals = self._signals[rows]
        targets = self._gains[rows] / self._gains[rows].sum(axis=1, keepdims=True)
        fixed = {name: self._weights[name] for name in self._fixed if name not in without}
        free = np.array([name not in without and name not in fixed for name in self._weights])
        weights = np.array([fixed.get(name, 0) for name in self._weights], float)
        for _ in range(_MAX_STEPS):
            probabilities = _softmax(signals @ weights + self._padding[rows])
            step = _newton_step(
                signals[:, :, free], probabilities, targets, self._example_weights[rows], weights[free]
            )
            length = np.abs(step).max()
            weights[free] -= step / max(length, 1)
            if length < _TOLERANCE:
                break
        return dict(zip(self._weights, weights.tolist(), strict=True))

    def losses(self, cross_validate: bool, without: Collection[str] = ()) -> list[Array]:
        """Return each candidate's negative log probability, for each example."""
        if cross_validate:
            fitted = {name: self.fit(without, left_out=name) for name in set(self._repositories)}
        else:
            fitted = dict.fromkeys(self._repositories, self.fit(without))
        losses = []
        for repository, signals, padding in zip(
            self._repositories, self._signals, self._padding, strict=True
        ):
            scores = signals[padding == 0] @ list(fitted[repository].values())
            losses.append(np.logaddexp.reduce(scores) - scores)
        return losses


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _newton_step(
    signals: Array, probabilities: Array, targets: Array, example_weights: Array, weights: Array
) -> Array:
    """Compute one step of Newton's method. `signals` is indexed by query, candidate and signal."""
    flat = signals.reshape(-1, len(weights))
    means = np.einsum("qc,qcs->qs", probabilities, signals)
    gradient = (example_weights * (probabilities - targets)).ravel() @ flat + _RIDGE * weights
    second_moments = (flat.T * (example_weights * probabilities).ravel()) @ flat
    hessian = second_moments - (example_weights * means).T @ means + _RIDGE * np.eye(len(weights))
    return np.asarray(np.linalg.solve(hessian, gradient))
