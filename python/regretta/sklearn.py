"""`regretta learn` as scikit-learn estimators. They need no scaler, no encoder and no tuning.

`X` is an array, a sparse matrix or a frame. A frame is read as a file is, and NaN is a missing
cell. `fit` is one pass over the rows in their order, so it gives the same bits as `partial_fit` in any
batches and as the command line. The default learner follows drift,
so for rows whose order means nothing, choose `learner="newton"`. For curves and interactions choose
`learner="trees"`; `coef_` then describes only the linear model that the trees are mixed with.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from . import _stream
from ._convert import Array, Path, floats
from ._help import explained
from ._results import Record
from ._sklearn_base import Estimator, row_weights

__all__ = ["Classifier", "Regressor"]

# Fewer rows than this can be sorted by chance.
_SORTED_EVIDENCE = 30


@explained("learn", **_stream.HELP)
class Regressor(RegressorMixin, Estimator):
    """A linear model of a number, under any loss for numbers, with a certificate of its regret."""

    loss = "squared"
    quantile: float | None = None
    interval: float | None = None

    def __init__(
        self,
        *,
        loss: str = "squared",
        quantile: float | None = None,
        interval: float | None = None,
        learner: _stream.Method = "auto",
        ridge: float = 0.0,
        radius: float | None = None,
        categorical: Sequence[str] = (),
        cross: Sequence[str] = (),
        text: Sequence[str] = (),
        no_calendar: bool = False,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.interval = interval
        self.learner = learner
        self.ridge = ridge
        self.radius = radius
        self.categorical = categorical
        self.cross = cross
        self.text = text
        self.no_calendar = no_calendar

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, afresh: bool, **more: Any) -> None:
        _stream.check_loss(self.loss, False)
        rows = self._rows(X, afresh)
        targets = floats("y", self._targets(y, dtype=np.float64), 1)
        streams = self._start() if afresh else self._streams
        streams[0].native.learn(rows, targets, row_weights(sample_weight, len(targets)))
        self._streams = streams

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Regressor":
        self._check_weights(sample_weight)
        self._fit(X, y, sample_weight)
        steps = np.diff(np.asarray(y, np.float64).ravel())
        is_sorted = len(steps) >= _SORTED_EVIDENCE and (steps > 0).any() != (steps < 0).any()
        if is_sorted and self.learner in ("auto", "trees"):
            message = (
                'the rows are sorted by target, which looks like drift; shuffle them, or use learner="newton"'
            )
            warnings.warn(message, stacklevel=2)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Regressor":
        return self._continue(X, y, sample_weight)

    def predict(self, X: ArrayLike) -> Array:
        """What the learner would predict next: the linear model, cut off far outside the targets seen."""
        return self._predict(X, True)[:, 0]

    def predict_interval(self, X: ArrayLike) -> Array:
        """A row with the lower and the upper end for each prediction. It needs the argument `interval`.

        When `partial_fit` later gets these rows, their intervals are scored as they were given here. So they
        come to allow for how far ahead you predict.
        """
        predictions = self._predict(X, True, self.interval is not None)[:, 0].tolist()
        return np.array(self._streams[0].intervals_around(predictions))

    @property
    def interval_(self) -> Record | None:
        """The intervals' `coverage` and `mean_width` on the rows learnt, and the certain `miss_limit`."""
        check_is_fitted(self)
        return self._streams[0].interval_report()

    def ask(self, X: ArrayLike, ids: ArrayLike | None = None) -> tuple[NDArray[Any], Array]:
        """An id for each row, or yours, by which its target will come, and what `predict` gives."""
        ids, served = self._ask(X, ids)
        return ids, served[:, 0]

    def tell(self, ids: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        """Scores predictions as they were served, and learns their targets."""
        self._tell(ids, floats("y", np.ravel(y), 1), sample_weight)

    @property
    def coef_(self) -> Array:
        return np.asarray(self._weights()[1][0])

    @property
    def intercept_(self) -> float:
        check_is_fitted(self)
        return self._streams[0].native.weights()[0]


@explained("learn", **_stream.HELP)
class Classifier(ClassifierMixin, Estimator):
    """A linear model with logistic loss, and a certificate of its regret.

    More than two classes get a softmax, which takes no ridge, radius or trees.
    """

    classes_: NDArray[Any]
    # For a state file, the position in `classes_` of each of the stream's labels.
    _positions: NDArray[np.intp] | None = None

    def __init__(
        self,
        *,
        learner: _stream.Method = "auto",
        ridge: float = 0.0,
        radius: float | None = None,
        categorical: Sequence[str] = (),
        cross: Sequence[str] = (),
        text: Sequence[str] = (),
        no_calendar: bool = False,
    ) -> None:
        self.learner = learner
        self.ridge = ridge
        self.radius = radius
        self.categorical = categorical
        self.cross = cross
        self.text = text
        self.no_calendar = no_calendar

    def _start_classes(self, classes: ArrayLike) -> list[_stream.Stream]:
        self.classes_ = np.unique(classes)
        self._positions = None
        count = len(self.classes_)
        if count < 2:
            raise ValueError("there is only one class; pass all of them to partial_fit as classes")
        if count == 2:
            return self._start(loss="logistic")
        try:
            return self._start(loss="multiclass", classes=[str(label) for label in self.classes_])
        except ValueError as error:
            _stream.start(**self.get_params(), loss="logistic")
            raise ValueError(f"{error}; OneVsRestClassifier fits each class against the rest") from None

    def _order(self) -> NDArray[np.intp]:
        return np.arange(len(self.classes_)) if self._positions is None else self._positions

    def _numbers(self, labels: NDArray[Any]) -> Array:
        """The stream's number for each label."""
        numbers = {label: number for number, label in enumerate(self.classes_[self._order()].tolist())}
        distinct, inverse = np.unique(labels, return_inverse=True)
        if unknown := [label for label in distinct.tolist() if label not in numbers]:
            raise ValueError(f"the labels {unknown!r} are not among the classes {self.classes_!r}")
        return np.array([numbers[label] for label in distinct.tolist()], np.float64)[inverse]

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, afresh: bool, classes: Any = None, **more: Any
    ) -> None:
        rows = self._rows(X, afresh)
        labels = self._targets(y, dtype=None)
        check_classification_targets(labels)
        streams = self._start_classes(labels if classes is None else classes) if afresh else self._streams
        if classes is not None and set(np.unique(classes)) != set(self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as before, {self.classes_!r}")
        numbers = self._numbers(labels)
        if len(labels) >= _SORTED_EVIDENCE and np.count_nonzero(np.diff(numbers)) == len(self.classes_) - 1:
            message = "the rows are sorted by class, and one pass favours the last; shuffle them first"
            warnings.warn(message, stacklevel=4)
        weights = row_weights(sample_weight, len(labels))
        for number, stream in enumerate(streams):
            stream.native.learn(rows, numbers if len(streams) == 1 else 1.0 * (numbers == number), weights)
        self._streams = streams

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Classifier":
        self._check_weights(sample_weight)
        return self._fit(X, y, sample_weight)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "Classifier":
        """The first call needs `classes`, unless its rows show all of them."""
        return self._continue(X, y, sample_weight, classes=classes)

    def _by_class(self, values: Array, axis: int) -> Array:
        """From the stream's order of the labels to that of `classes_`. Two labels share one number."""
        if len(self.classes_) > 2:
            return np.take(values, np.argsort(self._order()), axis)
        if values.shape[axis] == 2:
            values = np.diff(values, axis=axis)
        return -values if self._order()[0] else values

    def _probabilities(self, served: Array) -> Array:
        if served.shape[1] == 1:
            served = np.hstack([1.0 - served, served])
        else:
            served = served / served.sum(axis=1, keepdims=True)
        return served[:, np.argsort(self._order())]

    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds, drawn towards 0 while the weights are uncertain; or a softmax's logarithms."""
        scores = self._predict(X, False)
        scores = self._by_class(np.log(scores) if self._outputs() > 1 else scores, 1)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        if len(self._streams) > 1:
            return np.asarray(special.softmax(special.log_expit(self._predict(X, False)), axis=1))
        return self._probabilities(self._predict(X, True))

    def ask(self, X: ArrayLike, ids: ArrayLike | None = None) -> tuple[NDArray[Any], Array]:
        """An id for each row, or yours, by which its label will come, and its probabilities."""
        ids, served = self._ask(X, ids)
        return ids, self._probabilities(served)

    def tell(self, ids: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        """Scores predictions as they were served, and learns their labels."""
        check_is_fitted(self)
        self._tell(ids, self._numbers(np.ravel(y)), sample_weight)

    @classmethod
    def load(cls, path: Path, n_features: int | None = None, zero_based: bool | None = None) -> "Classifier":
        model = super().load(path, n_features, zero_based)
        native = model._streams[0].native
        negative, positive = native.labels()
        labels = _stream.typed(native.classes() or [negative or "0", positive or "1"])
        model.classes_, model._positions = np.unique(labels, return_inverse=True)
        if len(model.classes_) < max(2, len(labels), len(native.models())):
            raise ValueError(f"{path}: the state must have two different labels or more")
        return model

    def save(self, path: Path, target: str | None = None) -> None:
        native = self._only_stream("a state file")
        is_binary = not native.classes()
        native.save(
            path, target, [str(label) for label in self.classes_[self._order()]] if is_binary else [None] * 2
        )

    @property
    def coef_(self) -> Array:
        return self._by_class(self._weights()[1], 0)

    @property
    def intercept_(self) -> Array:
        check_is_fitted(self)
        return self._by_class(
            np.array([model[0] for part in self._streams for model in part.native.models()]), 0
        )
