"""`regretta learn` as River estimators. They need no scaler, no encoder and no tuning.

A feature is a number, a text (a category), a date, or None (missing: the mean so far stands in). A key that
is left out counts as 0. A NaN is refused, and changes nothing.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from river import base

from . import _stream
from ._convert import Path
from ._results import Guarantee, guarantee

__all__ = ["Classifier", "Regressor"]

_Self = TypeVar("_Self", bound="_Linear")


class _Linear:
    _loss: ClassVar[str]

    def __init__(
        self, learner: _stream.Method = "auto", ridge: float = 0.0, radius: float | None = None
    ) -> None:
        self.learner = learner
        self.ridge = ridge
        self.radius = radius
        self._stream = _stream.start(self._loss, learner, ridge, radius, [])

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        """Continues a state file of `regretta learn`."""
        stream, arguments = _stream.load(path, cls._loss)
        model = cls(**arguments)
        model._stream = stream
        return model

    def save(self, path: Path, target: str | None = None) -> None:
        """Writes a state file for the command line. `target` names the column to predict there."""
        self._stream.native.save(path, target, [None, None])

    @property
    def intercept(self) -> float:
        return self._stream.native.weights()[0]

    @property
    def weights(self) -> dict[str, float]:
        """The weights that are not 0, in the units of the raw features. A category is "key = value"."""
        return dict(self._stream.native.weights()[1])

    @property
    def mean_loss(self) -> float:
        """The mean loss of the predictions made just before each row was learnt."""
        return self._stream.native.mean_loss()

    def certificate(self) -> Guarantee:
        """A certain bound on the total of that loss above the best fixed linear model's."""
        return guarantee(self._stream.native.certificate())


def _as_dict(x: Mapping[Any, Any]) -> dict[Any, Any]:
    return x if isinstance(x, dict) else dict(x)


class Regressor(_Linear, base.Regressor):
    """A linear model with squared loss. `learner`, `ridge` and `radius` are those of `regretta learn`."""

    _loss = "squared"

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        self._stream.native.learn_one(_as_dict(x), y)

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        return self._stream.native.predict_one(_as_dict(x))


class Classifier(_Linear, base.Classifier):
    """A linear model with logistic loss, for labels False and True.

    For more classes, wrap it in `river.multiclass.OneVsRestClassifier`.
    """

    _loss = "logistic"

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        if y not in (False, True):
            raise ValueError(
                f"the label must be False or True, got {y!r}; pass a comparison such as y == 'spam'"
            )
        self._stream.native.learn_one(_as_dict(x), float(y))

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        probability = self._stream.native.predict_one(_as_dict(x))
        return {False: 1.0 - probability, True: probability}
