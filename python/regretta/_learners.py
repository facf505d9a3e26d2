"""Learners for a loss of your own: `ask` for a decision, play it, and `tell` what it showed."""

import json
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Array, floats, recipe, settings, vector
from ._results import Guarantee, Record, guarantee
from ._sets import Set

_NONE = np.empty(0)


class _Online:
    def __init__(self, set: Set, player: str, constraints: int = 0, **knowledge: Any) -> None:
        if not isinstance(set, Set):
            raise TypeError(f"set must be a regretta.Set such as regretta.Ball(3), got {set!r}")
        if constraints < 0:
            raise ValueError(f"constraints must not be negative, got {constraints}")
        self._native = _native.Learner(set._native, player, constraints, settings(**knowledge))
        self._constraints = constraints
        self.set = set

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": self._native.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _native=_native.Learner.from_bytes(state["_native"]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.set!r} after {self.rounds} rounds>"

    @property
    def rounds(self) -> int:
        return self._native.rounds()


class _Certified(_Online):
    def certificate(self) -> Guarantee:
        """A bound on the regret so far. It may be read in every round, and acted on."""
        return guarantee(self._native.certificate())


class _WithGradients(_Certified):
    def _tell(
        self, decision: Array | None, gradient: ArrayLike, values: ArrayLike, gradients: ArrayLike
    ) -> None:
        slopes, shape = (
            floats("constraint_gradients", gradients, 0, 1, 2),
            (self._constraints, self.set.dimension),
        )
        if slopes.shape != shape and (slopes.ndim == 2 or min(shape) > 1):
            raise ValueError(f"constraint_gradients must have shape {shape}, got {slopes.shape}")
        feedback = vector("gradient", gradient), vector("constraint_values", values), slopes.reshape(-1)
        self._native.tell(decision, *feedback)

    @property
    def average(self) -> Array:
        """The mean of the decisions so far."""
        return np.array(self._native.average())

    def excess_risk(self) -> Guarantee:
        """A bound on how far `average` is from the least expected loss, if each gradient is a fresh sample.

        It needs a `noise` that includes the sampling, or a `gradient_bound`. Stopping on it is valid.
        """
        return guarantee(self._native.excess_risk())

    def limits(self) -> Record | None:
        """How the long-run constraints stand, if there are any."""
        limits = json.loads(self._native.limits())
        return Record(limits) if limits else None


class Certifier(_WithGradients):
    """Certifies the decisions of any algorithm, in memory that does not grow.

    What is known of the gradients before the run decides the certificate. With neither `noise` nor
    `gradient_bound` they are exact (C0). `noise` is their sub-Gaussian scale (C1, or C2 with
    `one_comparator`). `gradient_bound` alone is a sure bound on gradients of unknown noise (C3). With
    `constraints` the comparator meets them in total, or with `constraint_noise` in expectation (C4).
    """

    def __init__(
        self,
        set: Set,
        *,
        strong_convexity: float = 0.0,
        noise: float | None = None,
        gradient_bound: float | None = None,
        one_comparator: bool = False,
        constraints: int = 0,
        constraint_noise: float | None = None,
        delta: float = 0.05,
    ) -> None:
        super().__init__(
            set,
            recipe("outside"),
            constraints,
            strong_convexity=strong_convexity,
            noise=noise,
            gradient_bound=gradient_bound,
            one_comparator=one_comparator,
            constraint_noise=constraint_noise,
            delta=delta,
        )

    def record(
        self,
        decision: ArrayLike,
        gradient: ArrayLike,
        constraint_values: ArrayLike = (),
        constraint_gradients: ArrayLike = (),
    ) -> None:
        """Adds a round."""
        self._tell(vector("decision", decision), gradient, constraint_values, constraint_gradients)


class _GradientLearner(_WithGradients):
    def ask(self) -> Array:
        """The coming decision. Asking again before `tell` gives the same one."""
        return self._native.ask()

    def tell(self, gradient: ArrayLike) -> None:
        """Takes the loss's gradient at the decision."""
        self._native.tell(None, vector("gradient", gradient), _NONE, _NONE)


class OGD(_GradientLearner):
    """Projected online gradient descent, with a certificate as `Certifier` gives it.

    `step` is "paper" (1 / (strong_convexity t)), "damped" (that, divided by `damping`), "adaptive" (which
    needs no constants) or a constant size. The default is "paper" with strong convexity, else "adaptive".
    """

    def __init__(
        self,
        set: Set,
        *,
        strong_convexity: float = 0.0,
        step: Literal["paper", "damped", "adaptive"] | float | None = None,
        damping: float = 0.5,
        start: ArrayLike | None = None,
        noise: float | None = None,
        gradient_bound: float | None = None,
        one_comparator: bool = False,
        delta: float = 0.05,
    ) -> None:
        rules: dict[str, object] = {
            "paper": {"paper": {"strong_convexity": strong_convexity}},
            "damped": {"damped": {"strong_convexity": strong_convexity, "damping": damping}},
            "adaptive": "adaptive",
        }
        if step is None:
            step = "paper" if strong_convexity else "adaptive"
        if isinstance(step, str) and step not in rules:
            raise ValueError(f"step must be a number or one of {', '.join(rules)}, got {step!r}")
        rule = rules[step] if isinstance(step, str) else {"constant": {"size": step}}
        super().__init__(
            set,
            recipe("ogd", step=rule, start=None if start is None else vector("start", start)),
            strong_convexity=strong_convexity,
            noise=noise,
            gradient_bound=gradient_bound,
            one_comparator=one_comparator,
            delta=delta,
        )


class Learner(_GradientLearner):
    """A gradient learner chosen by name, with a certificate as `Certifier` gives it.

    A wrong name is answered with the list of names. `step` is a constant size in place of the learner's own
    rule, and `horizon` is the number of rounds if you know it.
    """

    def __init__(
        self,
        set: Set,
        name: str,
        *,
        strong_convexity: float = 0.0,
        step: float | None = None,
        horizon: int | None = None,
        noise: float | None = None,
        gradient_bound: float | None = None,
        one_comparator: bool = False,
        delta: float = 0.05,
    ) -> None:
        super().__init__(
            set,
            recipe("named", name=name, strong_convexity=strong_convexity, step=step, horizon=horizon),
            strong_convexity=strong_convexity,
            noise=noise,
            gradient_bound=gradient_bound,
            one_comparator=one_comparator,
            delta=delta,
        )


class _ConstrainedLearner(_WithGradients):
    def ask(self) -> Array:
        """The coming decision. Asking again before `tell` gives the same one."""
        return self._native.ask()

    def tell(
        self, gradient: ArrayLike, constraint_values: ArrayLike, constraint_gradients: ArrayLike
    ) -> None:
        """Takes the loss's gradient, each constraint's value, and a row with each constraint's gradient."""
        self._tell(None, gradient, constraint_values, constraint_gradients)


class PrimalDual(_ConstrainedLearner):
    """Gradient descent under convex constraints `q(x) <= 0` that must hold in the long run, with C4.

    The steps default to diameter / (gradient_bound sqrt(horizon)) and 1 / sqrt(horizon), with a gradient
    bound of 1 if none is given; the run may be longer or shorter than `horizon`. "observed" is the paper's
    update. Under it and the default the decisions keep swinging about the best one; under "damped" they
    settle. The other arguments are those of `Certifier`: pass `noise=0` beside a `gradient_bound` for exact
    gradients.
    """

    def __init__(
        self,
        set: Set,
        constraints: int,
        *,
        horizon: int,
        step: float | None = None,
        dual_step: float | None = None,
        update: Literal["drift-plus-penalty", "observed", "damped"] = "drift-plus-penalty",
        strong_convexity: float = 0.0,
        noise: float | None = None,
        gradient_bound: float | None = None,
        one_comparator: bool = False,
        constraint_noise: float | None = None,
        delta: float = 0.05,
    ) -> None:
        player = recipe(
            "primal_dual",
            update=update.replace("-", "_"),
            horizon=horizon,
            gradient_bound=1.0 if gradient_bound is None else gradient_bound,
            step=step,
            dual_step=dual_step,
        )
        super().__init__(
            set,
            player,
            constraints,
            strong_convexity=strong_convexity,
            noise=noise,
            gradient_bound=gradient_bound,
            one_comparator=one_comparator,
            constraint_noise=constraint_noise,
            delta=delta,
        )

    @property
    def multipliers(self) -> Array:
        """The current price of each constraint."""
        return np.array(self._native.multipliers())


class ExponentialPenalty(_ConstrainedLearner):
    """A learner for constraints that an adversary chooses, where slack in one round pays for no other.

    `gradient_bound` is on the exact gradients of the losses and of the constraints. If some decision meets
    every constraint in every round, the regret and the sum of each round's violation are of order
    sqrt(horizon), the latter with a logarithm. The certificate is C4.
    """

    def __init__(self, set: Set, constraints: int, *, horizon: int, gradient_bound: float) -> None:
        player = recipe("exponential_penalty", horizon=horizon, gradient_bound=gradient_bound)
        super().__init__(set, player, constraints)


class Bandit(_Certified):
    """Descent on strongly convex losses from their noisy values alone, at 1 or 2 `points` a round.

    Every probe is in the set. Given a `gradient_bound` on the losses' gradients, `certificate` is C7. It
    allows noise of any size, but not noise whose law depends on the point, as with clicks and counts.
    `smoothness`, a Lipschitz constant of the gradients, tightens it. With one point, `baseline` subtracts
    the mean of the earlier values from each value, which lowers both the regret and the certificate.
    """

    def __init__(
        self,
        set: Set,
        *,
        strong_convexity: float,
        probe_radius: float,
        points: Literal[1, 2] = 1,
        seed: int = 0,
        baseline: bool = False,
        gradient_bound: float | None = None,
        smoothness: float | None = None,
        delta: float = 0.05,
    ) -> None:
        player = recipe(
            "bandit",
            points=points,
            strong_convexity=strong_convexity,
            probe_radius=probe_radius,
            seed=seed,
            baseline=baseline,
            gradient_bound=gradient_bound,
            smoothness=smoothness,
            delta=delta,
        )
        super().__init__(set, player, strong_convexity=strong_convexity)
        self._points = points

    def ask(self) -> Array:
        """The point at which to evaluate the loss; with two points, a row for each."""
        probes = self._native.ask()
        return probes if self._points == 1 else probes.reshape(2, -1)

    def tell(self, values: ArrayLike) -> None:
        """Takes the loss at each point."""
        self._native.tell(None, _NONE, vector("values", values), _NONE)
