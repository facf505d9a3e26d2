"""Online convex optimization that certifies its own regret.

>>> import regretta
>>> learner = regretta.OGD(regretta.Ball(1), strong_convexity=1.0)
>>> for target in [0.2, 0.4]:
...     learner.tell(learner.ask() - target)
>>> round(learner.certificate().value, 3)
0.03

`regretta.sklearn` and `regretta.river` hold estimators for those libraries. `regretta.results` has the
type of each task's result, and `regretta.errors` those of the refusals that a program may want to tell apart.
"""

from . import errors, results
from ._allocate import Allocator, allocate
from ._combine import combine
from ._jobs import audit, bound
from ._learn import learn
from ._learners import OGD, Bandit, Certifier, ExponentialPenalty, Learner, PrimalDual
from ._native import VERSION as __version__
from ._portfolio import portfolio
from ._provision import provision
from ._results import Guarantee, Record, Result
from ._session import Session
from ._sets import Ball, Box, CappedSimplex, L1Ball, Polytope, Set, Simplex
from ._sgd import SGD
from ._simulate import simulate

__all__ = [
    "OGD",
    "SGD",
    "Allocator",
    "Ball",
    "Bandit",
    "Box",
    "CappedSimplex",
    "Certifier",
    "ExponentialPenalty",
    "Guarantee",
    "L1Ball",
    "Learner",
    "Polytope",
    "PrimalDual",
    "Record",
    "Result",
    "Session",
    "Set",
    "Simplex",
    "__version__",
    "allocate",
    "audit",
    "bound",
    "combine",
    "errors",
    "learn",
    "portfolio",
    "provision",
    "results",
    "simulate",
]
