"""Stochastic gradient descent that certifies its excess risk."""

import numpy as np
from numpy.typing import ArrayLike

from ._convert import Array, floats, recipe, vector
from ._learners import _NONE, _Online
from ._results import Guarantee, guarantee
from ._sets import Set


class SGD(_Online):
    """Stochastic gradient descent on mini-batches, with no step to tune, which knows when it may stop.

    It minimises one convex expected loss over the set. Each sample must be a fresh, independent draw, and
    `gradient_bound` must bound the norm of every gradient that could be drawn, ridge included.
    """

    def __init__(
        self,
        set: Set,
        *,
        gradient_bound: float,
        strong_convexity: float = 0.0,
        start: ArrayLike | None = None,
        delta: float = 0.05,
    ) -> None:
        first = None if start is None else vector("start", start)
        player = recipe(
            "sgd", strong_convexity=strong_convexity, gradient_bound=gradient_bound, delta=delta, start=first
        )
        super().__init__(set, player)

    def ask(self) -> Array:
        """The point at which to take the next batch's gradients."""
        return self._native.ask()

    def tell(self, gradients: ArrayLike) -> None:
        """Takes a row for each sample, not their mean. A vector is one sample."""
        rows = np.atleast_2d(floats("gradients", gradients, 0, 1, 2))
        if rows.shape[1] != self.set.dimension or not len(rows):
            raise ValueError(f"gradients must have shape (samples, {self.set.dimension}), got {rows.shape}")
        self._native.tell(None, rows.reshape(-1), _NONE, _NONE)

    @property
    def samples(self) -> int:
        """The number of gradients taken."""
        return self._native.samples()

    @property
    def solution(self) -> Array:
        """The point to use: a weighted mean of those asked for."""
        return np.array(self._native.average())

    def excess_risk(self) -> Guarantee:
        """C8: a bound on how far `solution` is from the least expected loss. Stopping on it is valid."""
        return guarantee(self._native.excess_risk())
