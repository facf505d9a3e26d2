"""The paper's experiments in NumPy, Numba and JAX, each in the style that is fastest for it.

Every function returns one row for each trial: the regret, then the certificate or the violation if asked.
NumPy and JAX work across trials. Numba gets the fastest of NumPy's generators, `fastmath`, and loops
compiled for the dimension at hand.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from numpy.typing import NDArray

jax.config.update("jax_enable_x64", True)

Array = NDArray[np.float64]
Runner = Callable[[int], Any]
Step = Callable[[Any, Any, Any, Any], Any]

NOISE, VALUE_NOISE, PROBE, TARGET = 0.15, 0.3, 0.05, 0.3
CONSTRAINT_NOISE, CLIP, MARGIN = 0.8, 3.0, 0.15


def generator() -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(0))


def sphere(count: int, dimension: int, radius: float) -> Array:
    points = generator().standard_normal((count, dimension))
    return np.asarray(radius * points / np.linalg.norm(points, axis=1, keepdims=True))


@dataclass
class Vectorised:
    """An experiment across trials, written once for NumPy and JAX. Trials are the last axis."""

    costs: Array
    draws: int
    start: Callable[[Any, int], Any]
    step: Callable[[Any], Step]
    finish: Callable[[Any, Any], Any]

    def numpy(self, trials: int) -> Any:
        random, step, state = generator(), self.step(np), self.start(np, trials)
        noise = np.empty((self.draws, trials))
        for played, cost in enumerate(self.costs, 1):
            state = step(state, played, cost[:, None], random.standard_normal(out=noise))
        return self.finish(np, state)

    def jax(self) -> Runner:
        step = self.step(jnp)

        def run(trials: int) -> Any:
            def body(state: Any, given: Any) -> Any:
                played, cost, key = given
                return step(state, played, cost[:, None], jax.random.normal(key, (self.draws, trials))), None

            horizon = len(self.costs)
            keys = jax.random.split(jax.random.key(0), horizon)
            given = (jnp.arange(1.0, horizon + 1), self.costs, keys)
            return self.finish(jnp, jax.lax.scan(body, self.start(jnp, trials), given)[0])

        compiled = jax.jit(run, static_argnums=0)
        return lambda trials: np.asarray(compiled(trials))

    def peers(self, with_numba: Runner) -> dict[str, Runner]:
        return {"NumPy": self.numpy, "Numba": with_numba, "JAX": self.jax()}


def onto_ball(xp: Any, x: Any) -> Any:
    return x / xp.maximum(1.0, xp.sqrt(xp.einsum("ij,ij->j", x, x)))


def certificate(xp: Any, horizon: int, sum_x: Any, sum_g: Any, sum_xx: Any, sum_gx: Any) -> Any:
    """C1 on the unit ball, for all trials at once."""
    dimension, least = sum_x.shape[0], xp.inf
    for kappa in 4 * NOISE * 2 ** (-np.arange(32) / 2):
        bend = 1 - kappa
        best = onto_ball(xp, (sum_x - sum_g / bend) / horizon)
        spread = sum_xx + (best * (horizon * best - 2 * sum_x)).sum(0)
        mixture = dimension / 2 * (1 + np.log1p(kappa**2 * horizon / (dimension * NOISE**2)))
        price = NOISE**2 / kappa * (np.log(32 / 0.05) + mixture)
        least = xp.minimum(least, sum_gx - (sum_g * best).sum(0) - bend / 2 * spread + price)
    return least


def noise_adaptive(dimension: int, horizon: int, certified: bool) -> dict[str, Runner]:
    costs = sphere(horizon, dimension, 2.0)
    best = onto_ball(np, -costs.mean(0)[:, None])[:, 0]
    least = horizon * best @ best / 2 + costs.sum(0) @ best

    def start(xp: Any, trials: int) -> Any:
        vector, scalar = xp.zeros((dimension, trials)), xp.zeros(trials)
        return vector, scalar, (vector, vector, scalar, scalar) if certified else ()

    def stepper(xp: Any) -> Step:
        def step(state: Any, played: Any, cost: Any, noise: Any) -> Any:
            x, paid, sums = state
            gradient, square = x + cost + NOISE * noise, xp.einsum("ij,ij->j", x, x)
            if certified:
                terms = (x, gradient, square, xp.einsum("ij,ij->j", x, gradient))
                sums = tuple(held + term for held, term in zip(sums, terms, strict=True))
            return onto_ball(xp, x - gradient / played), paid + square / 2 + cost[:, 0] @ x, sums

        return step

    def finish(xp: Any, state: Any) -> Any:
        return xp.stack([state[1] - least] + ([certificate(xp, horizon, *state[2])] if certified else []), 1)

    @numba.njit(fastmath=True, error_model="numpy")
    def loop(random: np.random.Generator, costs: Array, trials: int) -> Any:
        totals, sums = np.zeros((3, trials)), np.zeros((2, trials, dimension))
        for trial in range(trials):
            x, sum_x, sum_g = np.zeros(dimension), sums[0, trial], sums[1, trial]
            paid = sum_xx = sum_gx = 0.0
            for played in range(horizon):
                size, square = 1.0 / (played + 1), 0.0
                for j in range(dimension):
                    entry, cost = x[j], costs[played, j]
                    gradient = entry + cost + NOISE * random.standard_normal()
                    paid += entry * (0.5 * entry + cost)
                    if certified:
                        sum_x[j] += entry
                        sum_g[j] += gradient
                        sum_xx += entry * entry
                        sum_gx += entry * gradient
                    x[j] = entry - size * gradient
                    square += x[j] * x[j]
                if square > 1.0:
                    x *= 1.0 / np.sqrt(square)
            totals[0, trial], totals[1, trial], totals[2, trial] = paid, sum_xx, sum_gx
        return totals, sums

    def with_numba(trials: int) -> Any:
        totals, sums = loop(generator(), costs, trials)
        return finish(np, (None, totals[0], (sums[0].T, sums[1].T, totals[1], totals[2])))

    return Vectorised(costs, dimension, start, stepper, finish).peers(with_numba)


def bandit(horizon: int) -> dict[str, Runner]:
    inner = 1 - PROBE

    def stepper(xp: Any) -> Step:
        def step(state: Any, played: Any, _: Any, draws: Any) -> Any:
            side = xp.sign(draws[0])
            loss = (state[0] + PROBE * side - TARGET) ** 2 / 2
            move = 2 / (played * PROBE) * (loss + VALUE_NOISE * draws[1]) * side
            return xp.clip(state[0] - move, -inner, inner), state[1] + loss

        return step

    @numba.njit(fastmath=True, error_model="numpy")
    def loop(random: np.random.Generator, trials: int) -> Array:
        # Trials are innermost: one trial alone would wait on its own chain of multiplications.
        centre, paid = np.zeros(trials), np.zeros((trials, 1))
        for played in range(horizon):
            size = 2 / ((played + 1) * PROBE)
            for trial in range(trials):
                side = np.copysign(1.0, random.random() - 0.5)
                loss = 0.5 * (centre[trial] + PROBE * side - TARGET) ** 2
                paid[trial, 0] += loss
                move = size * (loss + VALUE_NOISE * random.standard_normal()) * side
                centre[trial] = min(max(centre[trial] - move, -inner), inner)
        return paid

    def start(xp: Any, trials: int) -> Any:
        return xp.zeros(trials), xp.zeros(trials)

    experiment = Vectorised(np.zeros((horizon, 1)), 2, start, stepper, lambda _, state: state[1][:, None])
    return experiment.peers(lambda trials: loop(generator(), trials))


def constrained(dimension: int, count: int, horizon: int) -> dict[str, Runner]:
    """With the printed steps. The peers are spared the solve for the best feasible point."""
    axis = np.eye(dimension)[0]
    costs, normals = sphere(horizon, dimension, 0.5) - axis, sphere(count, dimension, 1.0) + 0.5 * axis
    normals *= 1.5 / np.linalg.norm(normals, axis=1, keepdims=True)
    dual_step = horizon**-0.5
    primal_step = 2 * dual_step / (1.5 + CLIP * 1.5 / dual_step)

    def start(xp: Any, trials: int) -> Any:
        return (
            xp.zeros((dimension, trials)),
            xp.zeros((count, trials)),
            xp.zeros((count, trials)),
            xp.zeros(trials),
        )

    def stepper(xp: Any) -> Step:
        def step(state: Any, _: Any, cost: Any, noise: Any) -> Any:
            x, prices, totals, paid = state
            values = xp.dot(normals, x) - MARGIN + xp.clip(CONSTRAINT_NOISE * noise, -CLIP, CLIP)
            moved = onto_ball(xp, x - primal_step * (cost + xp.dot(normals.T, prices)))
            return moved, xp.maximum(prices + dual_step * values, 0.0), totals + values, paid + cost[:, 0] @ x

        return step

    @numba.njit(fastmath=True, error_model="numpy")
    def loop(random: np.random.Generator, costs: Array, normals: Array, trials: int) -> Array:
        results, values = np.zeros((trials, 2)), np.zeros(count)
        for trial in range(trials):
            x, prices, totals, paid = np.zeros(dimension), np.zeros(count), np.zeros(count), 0.0
            for played in range(horizon):
                for i in range(count):
                    value = min(max(CONSTRAINT_NOISE * random.standard_normal(), -CLIP), CLIP) - MARGIN
                    for j in range(dimension):
                        value += normals[i, j] * x[j]
                    values[i] = value
                square = 0.0
                for j in range(dimension):
                    gradient = costs[played, j]
                    paid += gradient * x[j]
                    for i in range(count):
                        gradient += prices[i] * normals[i, j]
                    x[j] -= primal_step * gradient
                    square += x[j] * x[j]
                if square > 1.0:
                    x *= 1.0 / np.sqrt(square)
                for i in range(count):
                    totals[i] += values[i]
                    prices[i] = max(prices[i] + dual_step * values[i], 0.0)
            results[trial, 0], results[trial, 1] = paid, np.maximum(totals, 0.0).sum()
        return results

    def finish(xp: Any, state: Any) -> Any:
        return xp.stack([state[3], xp.maximum(state[2], 0.0).sum(0)], 1)

    return Vectorised(costs, count, start, stepper, finish).peers(
        lambda trials: loop(generator(), costs, normals, trials)
    )
