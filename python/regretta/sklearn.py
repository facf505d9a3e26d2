"""`regretta learn` as scikit-learn estimators. They need no scaler and no tuning, and take sparse input.

`fit` is one pass over the rows in their order, so it gives the same bits as `partial_fit` in any batches and
as the command line. `learner`, `ridge` and `radius` are those of `regretta learn`: the default follows drift,
so for rows whose order means nothing, choose `learner="newton"`.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _stream
from ._convert import Array, Path, floats
from ._results import Guarantee, guarantee

__all__ = ["Classifier", "Regressor"]

_Self = TypeVar("_Self", bound="_Linear")
_INPUT: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
# Fewer rows than this can be sorted by chance.
_SORTED_EVIDENCE = 30


def _matrix(X: Any) -> Any:
    if not sparse.issparse(X):
        return floats("X", X, 2)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X.indptr.astype(np.uint64), X.indices.astype(np.uint32), floats("X", X.data, 1)


def _unnamed(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]


class _Linear(BaseEstimator):
    _loss: ClassVar[str]
    _streams: list[_stream.Stream]
    n_features_in_: int

    def __init__(
        self, *, learner: _stream.Method = "auto", ridge: float = 0.0, radius: float | None = None
    ) -> None:
        self.learner = learner
        self.ridge = ridge
        self.radius = radius

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_streams")

    @contextmanager
    def _unchanged_on_error(self) -> Iterator[None]:
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _start(self, X: Any, models: int) -> None:
        names = [] if sparse.issparse(X) else list(getattr(self, "feature_names_in_", _unnamed(X.shape[1])))
        self._streams = [
            _stream.start(self._loss, self.learner, self.ridge, self.radius, names) for _ in range(models)
        ]

    def _predict(self, X: ArrayLike, expected: bool) -> Array:
        """A column for each model."""
        check_is_fitted(self)
        matrix = _matrix(validate_data(self, X, reset=False, **_INPUT))
        return np.column_stack([stream.native.predict_many(matrix, expected) for stream in self._streams])

    def _weights(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        intercepts, rows = np.zeros(len(self._streams)), np.zeros((len(self._streams), self.n_features_in_))
        for model, stream in enumerate(self._streams):
            intercepts[model], weights = stream.native.weights()
            columns = {name: index for index, name in enumerate(stream.native.columns())}
            for name, weight in weights:
                rows[model, columns[name] if columns else int(name)] = weight
        return intercepts, rows

    @property
    def mean_loss_(self) -> float:
        """The mean loss of the predictions made just before each row was learnt, summed over the models."""
        check_is_fitted(self)
        return sum(stream.native.mean_loss() for stream in self._streams)

    @property
    def certificate_(self) -> Guarantee:
        """A certain bound on the total of that loss above the best fixed linear model's."""
        check_is_fitted(self)
        parts = [guarantee(stream.native.certificate()) for stream in self._streams]
        if len(parts) == 1:
            return parts[0]
        sums = {name: sum(part[name] for part in parts) for name in ("value", "trivial")}
        comparator = f"for each class against the rest, {parts[0].comparator}"
        capped = all(part.capped for part in parts)
        return Guarantee({**parts[0], **sums, "comparator": comparator, "capped": capped, "terms": {}})

    @classmethod
    def load(cls: type[_Self], path: Path, n_features: int | None = None) -> _Self:
        """Continues a state file of `regretta learn`. One learnt from svmlight needs `n_features`."""
        stream, arguments = _stream.load(path, cls._loss)
        model, names = cls(**arguments), stream.native.columns()
        if names and not stream.native.is_numeric():
            raise ValueError(
                f"{path}: the state has columns that are not numbers; load it with regretta.river"
            )
        if not names and n_features is None:
            raise ValueError(f"{path}: the state was learnt from sparse rows, so pass n_features")
        model._streams, model.n_features_in_ = [stream], len(names) or n_features or 0
        if names != _unnamed(len(names)) and not all(name.isdigit() for name in names):
            model.feature_names_in_ = np.array(names, dtype=object)
        if cls._loss == "logistic":
            model.classes_ = _stored_classes(stream.native.labels())
        return model

    def save(self, path: Path, target: str | None = None) -> None:
        """Writes a state file for the command line. `target` names the column to predict there."""
        check_is_fitted(self)
        if len(self._streams) > 1:
            raise ValueError("a state file holds two classes at most; pickle this estimator instead")
        labels = [str(label) for label in self.classes_] if self._loss == "logistic" else [None, None]
        self._streams[0].native.save(path, target, labels)


def _stored_classes(labels: list[str | None]) -> NDArray[Any]:
    """The negative and the positive label, as numbers or booleans if they are written as such."""
    negative, positive = labels[0] or "0", labels[1] or "1"
    if (negative.lower(), positive.lower()) == ("false", "true"):
        return np.array([False, True])
    try:
        numbers = np.array([float(negative), float(positive)])
    except ValueError:
        return np.array([negative, positive])
    return numbers.astype(int) if (numbers % 1 == 0).all() else numbers


class Regressor(RegressorMixin, _Linear):
    """A linear model with squared loss, and a certificate of its regret."""

    _loss = "squared"

    def _learn(self, X: ArrayLike, y: ArrayLike, afresh: bool) -> "Regressor":
        with self._unchanged_on_error():
            X, y = validate_data(self, X, y, reset=afresh, y_numeric=True, **_INPUT)
            if afresh:
                self._start(X, 1)
            self._streams[0].native.learn_many(_matrix(X), floats("y", y, 1))
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> "Regressor":
        self._learn(X, y, True)
        steps = np.diff(np.asarray(y, np.float64).ravel())
        if (
            self.learner == "auto"
            and len(steps) >= _SORTED_EVIDENCE
            and (steps > 0).any() != (steps < 0).any()
        ):
            message = (
                'the rows are sorted by target, which looks like drift; shuffle them, or use learner="newton"'
            )
            warnings.warn(message, stacklevel=2)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "Regressor":
        return self._learn(X, y, not self.__sklearn_is_fitted__())

    def predict(self, X: ArrayLike) -> Array:
        """What the learner would predict next: the linear model, cut off far outside the targets seen."""
        return self._predict(X, True)[:, 0]

    @property
    def coef_(self) -> Array:
        return np.asarray(self._weights()[1][0])

    @property
    def intercept_(self) -> float:
        return float(self._weights()[0][0])


class Classifier(ClassifierMixin, _Linear):
    """A linear model with logistic loss, and a certificate. More classes are one against the rest."""

    _loss = "logistic"
    classes_: NDArray[Any]

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, afresh: bool) -> "Classifier":
        with self._unchanged_on_error():
            X, labels = validate_data(self, X, y, reset=afresh, **_INPUT)
            check_classification_targets(labels)
            if afresh:
                self.classes_ = np.unique(labels if classes is None else classes)
                if len(self.classes_) < 2:
                    raise ValueError("there is only one class; pass all of them to partial_fit as classes")
                self._start(X, 1 if len(self.classes_) == 2 else len(self.classes_))
            elif classes is not None and set(np.unique(classes)) != set(self.classes_):
                raise ValueError(f"classes={classes!r} is not the same as before, {self.classes_!r}")
            if len(unknown := np.setdiff1d(labels, self.classes_)):
                raise ValueError(f"the labels {unknown!r} are not among the classes {self.classes_!r}")
            if (
                len(labels) >= _SORTED_EVIDENCE
                and (labels[1:] != labels[:-1]).sum() == len(self.classes_) - 1
            ):
                message = "the rows are sorted by class, and one pass favours the last; shuffle them first"
                warnings.warn(message, stacklevel=3)
            matrix = _matrix(X)
            for stream, label in zip(self._streams, self.classes_[-len(self._streams) :], strict=True):
                stream.native.learn_many(matrix, (labels == label).astype(np.float64))
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> "Classifier":
        return self._learn(X, y, None, True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> "Classifier":
        """The first call needs `classes`, unless its rows show all of them."""
        return self._learn(X, y, classes, not self.__sklearn_is_fitted__())

    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds: the linear model, drawn towards 0 while its weights are uncertain."""
        scores = self._predict(X, False)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
        )

    def predict_proba(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        if len(self._streams) > 1:
            return np.asarray(special.softmax(special.log_expit(self._predict(X, False)), axis=1))
        positive = self._predict(X, True)
        return np.hstack([1.0 - positive, positive])

    @property
    def coef_(self) -> Array:
        return self._weights()[1]

    @property
    def intercept_(self) -> Array:
        return self._weights()[0]
