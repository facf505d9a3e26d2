"""Online convex optimization that certifies its own regret.

>>> import regretta
>>> learner = regretta.OGD(regretta.Ball(1), strong_convexity=1.0)
>>> for target in [0.2, 0.4]:
...     learner.tell(learner.ask() - target)
>>> round(learner.certificate().value, 3)
0.03

`regretta.sklearn` and `regretta.river` hold estimators for those libraries.
"""

from ._jobs import audit, bound, portfolio, provision
from ._learners import OGD, Bandit, Certifier, PrimalDual
from ._native import VERSION as __version__
from ._results import Guarantee, Record, Result
from ._sets import Ball, Box, CappedSimplex, L1Ball, Polytope, Set, Simplex
from ._simulate import simulate

__all__ = [
    "OGD",
    "Ball",
    "Bandit",
    "Box",
    "CappedSimplex",
    "Certifier",
    "Guarantee",
    "L1Ball",
    "Polytope",
    "PrimalDual",
    "Record",
    "Result",
    "Set",
    "Simplex",
    "__version__",
    "audit",
    "bound",
    "portfolio",
    "provision",
    "simulate",
]
