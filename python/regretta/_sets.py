"""Decision sets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Array, floats, recipe, vector


class Set:
    """A compact convex set of decisions. `Set("box:0:1", 3)` reads a description as `--set` does."""

    def __init__(self, description: str, dimension: int) -> None:
        self._make("text", description=description, dimension=dimension)

    def _make(self, kind: str, **settings: Any) -> None:
        self.__setstate__({"recipe": recipe(kind, **settings)})

    def __getstate__(self) -> dict[str, str]:
        return {"recipe": self._recipe}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._recipe = state["recipe"]
        self._native = _native.Set(self._recipe)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dimension={self.dimension}, diameter={self.diameter:.6g})"

    def __contains__(self, point: ArrayLike) -> bool:
        return self._native.contains(vector("point", point))

    @property
    def dimension(self) -> int:
        return self._native.dimension()

    @property
    def diameter(self) -> float:
        """The largest distance between two points; for a polytope, that of its box."""
        return self._native.diameter()

    def project(self, point: ArrayLike) -> Array:
        """The nearest point of the set; given a matrix, that of each row."""
        points = np.atleast_1d(floats("point", point, 0, 1, 2))
        if points.shape[-1] != self.dimension:
            raise ValueError(f"point has {points.shape[-1]} entries, expected {self.dimension}")
        return self._native.project(points.reshape(-1)).reshape(points.shape)

    def minimise_linear(self, direction: ArrayLike) -> Array:
        """A point of the set with the least inner product with `direction`."""
        return self._native.minimise_linear(vector("direction", direction))


class Ball(Set):
    """`|x - centre| <= radius`, by default around the origin."""

    def __init__(self, dimension: int, radius: float = 1.0, *, centre: ArrayLike | None = None) -> None:
        middle = None if centre is None else vector("centre", centre)
        self._make("ball", dimension=dimension, radius=radius, centre=middle)


def _ends(dimension: int, lower: ArrayLike, upper: ArrayLike) -> dict[str, Array]:
    ends = {"lower": floats("lower", lower, 0, 1), "upper": floats("upper", upper, 0, 1)}
    for name, end in ends.items():
        if end.shape not in ((), (dimension,)):
            raise ValueError(f"{name} has {len(end)} entries, expected {dimension}")
    return {name: np.broadcast_to(end, dimension) for name, end in ends.items()}


class Box(Set):
    """`lower <= x <= upper`. Each end is a number or a vector."""

    def __init__(self, dimension: int, lower: ArrayLike, upper: ArrayLike) -> None:
        self._make("box", **_ends(dimension, lower, upper))


class Simplex(Set):
    """`x >= 0` and `sum(x) == 1`."""

    def __init__(self, dimension: int) -> None:
        self._make("simplex", dimension=dimension)


class CappedSimplex(Set):
    """`0 <= x <= cap` and `sum(x) == 1`."""

    def __init__(self, dimension: int, cap: float) -> None:
        self._make("capped_simplex", dimension=dimension, cap=cap)


class L1Ball(Set):
    """`sum(abs(x)) <= radius`."""

    def __init__(self, dimension: int, radius: float = 1.0) -> None:
        self._make("l1_ball", dimension=dimension, radius=radius)


class Polytope(Set):
    """`normals @ x <= offsets`, within the box `lower <= x <= upper`. Give the tightest box that you know."""

    def __init__(self, normals: ArrayLike, offsets: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> None:
        rows, limits = floats("normals", normals, 2), vector("offsets", offsets)
        if len(rows) != len(limits):
            raise ValueError(f"there are {len(rows)} normals and {len(limits)} offsets")
        half_spaces = list(zip(rows, limits, strict=True))
        self._make("polytope", half_spaces=half_spaces, **_ends(rows.shape[1], lower, upper))
