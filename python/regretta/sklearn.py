"""`regretta learn` as scikit-learn estimators. They need no scaler, no encoder and no tuning.

`X` is an array, a sparse matrix or a frame. A frame is read as a file is, and NaN is a missing
cell. `fit` is one pass over the rows in their order, so it gives the same bits as `partial_fit` in any
batches and as the command line. The default learner follows drift,
so for rows whose order means nothing, choose `learner="newton"`.
"""

import json
import math
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from . import _stream
from ._convert import Array, Id, Path, floats, new_id, written_id
from ._help import explained
from ._results import Guarantee, Record, guarantee

__all__ = ["Classifier", "Regressor"]

_Self = TypeVar("_Self", bound="_Linear")
# Fewer rows than this can be sorted by chance.
_SORTED_EVIDENCE = 30


def _cells(X: Any, first_index: int) -> tuple[str, Any]:
    if not sparse.issparse(X):
        return _stream.dense(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if X.nnz and X.indices.max() > np.iinfo(np.uint32).max:
        raise ValueError(f"the column index {X.indices.max()} is beyond the most features that a model takes")
    values = np.ascontiguousarray(floats("X", X.data, 1))
    return "sparse", (X.indptr.astype(np.uint64), X.indices.astype(np.uint32), values, first_index)


def _listed(ids: ArrayLike) -> list[Any]:
    return list(np.ravel(np.asarray(ids, object)))


def _unnamed(count: int) -> list[str]:
    return [f"x{index}" for index in range(count)]


def _row_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    weights = floats("sample_weight", np.asarray(sample_weight), 0, 1)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, and there are {rows} rows")
    return np.array(np.broadcast_to(weights, rows))


def _first_index(native: Any, n_features: int, zero_based: bool | None) -> int:
    """The index, in a state from svmlight, of a matrix's first column."""
    used = {int(name) for _, weights in native.models() for name, _ in weights}
    fitting = [first for first in (0, 1) if all(first <= index < first + n_features for index in used)]
    if zero_based is not None:
        fitting = [first for first in fitting if first != zero_based]
    if not fitting:
        raise ValueError(
            f"the state has the indices {min(used)} to {max(used)}, which do not fit these columns"
        )
    if len(fitting) > 1 and used:
        raise ValueError("the state's indices could count from 0 or from 1, so pass zero_based")
    return fitting[0]


class _Linear(BaseEstimator):
    # One stream. An old pickle may have one for each class against the rest.
    _streams: list[_stream.Stream]
    n_features_in_: int
    # Pickles of release 0.1 lack these.
    categorical: Sequence[str] = ()
    cross: Sequence[str] = ()
    text: Sequence[str] = ()
    no_calendar = False
    _first_index = 0
    # The arguments that the model is known to have.
    _arguments: dict[str, Any] | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_streams")

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", _unnamed(self.n_features_in_)))

    def _rows(self, X: Any, reset: bool = False) -> _stream.Rows:
        """`X` as the native estimator takes it."""
        if hasattr(X, "columns") and hasattr(X, "dtypes") and (self.categorical or not _stream.is_numeric(X)):
            validate_data(self, X, reset=reset, skip_check_array=True)
            cells = _stream.table(X)
        else:
            # The native side checks each number as it reads it.
            X = validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
            )
            cells = _cells(X, self._first_index)
        if reset:
            is_named = not sparse.issparse(X) or self.categorical or self.cross or self.text
            return self._names() if is_named else [], cells, False
        names = self._streams[0].native.columns()
        if not names and cells[0] == "frame":
            raise ValueError("this model has learnt from sparse rows, so every cell must be a number")
        return names, cells, False

    def _start(self, **arguments: Any) -> list[_stream.Stream]:
        self._arguments = self.get_params()
        return [_stream.start(**{**self._arguments, **arguments})]

    def _check_arguments(self) -> None:
        """Refuses to continue with other arguments, as a state file does."""
        arguments = self.get_params()
        if repr(arguments) == repr(self._arguments):
            return
        held = json.loads(self._streams[0].native.settings())
        given = json.loads(_stream.start(**{"loss": held["loss"], **arguments}).native.settings())
        for name in arguments:
            if given[name] != held[name]:
                raise ValueError(
                    f"this model has learnt with {name}={held[name]!r}, and cannot continue with "
                    f"{arguments[name]!r}; call fit to start anew"
                )

    def _targets(self, y: Any, **checks: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return np.asarray(column_or_1d(check_array(y, ensure_2d=False, input_name="y", **checks), warn=True))

    def _learn(self, X: Any, y: Any, sample_weight: Any, afresh: bool, **more: Any) -> None:
        raise NotImplementedError

    def _fit(self: _Self, X: Any, y: Any, sample_weight: Any, **more: Any) -> _Self:
        """A refused call leaves the estimator as it was."""
        before = dict(self.__dict__)
        try:
            self._first_index = 0
            self._learn(X, y, sample_weight, True, **more)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _continue(self: _Self, X: Any, y: Any, sample_weight: Any, **more: Any) -> _Self:
        if not self.__sklearn_is_fitted__():
            with _stream.TURN:
                if not self.__sklearn_is_fitted__():
                    return self._fit(X, y, sample_weight, **more)
        self._check_arguments()
        self._learn(X, y, sample_weight, False, **more)
        return self

    def _check_weights(self, sample_weight: ArrayLike | None) -> None:
        if sample_weight is not None and not np.any(np.asarray(sample_weight)):
            raise ValueError("sample_weight must have at least one weight that is not zero")

    def _only_stream(self, purpose: str) -> Any:
        check_is_fitted(self)
        if len(self._streams) > 1:
            raise ValueError(f"{purpose} needs one model, and this estimator has one for each class")
        return self._streams[0].native

    def _predict(self, X: ArrayLike, expected: bool, remember: bool = False) -> Array:
        """A column for each model, or for each class of a softmax."""
        check_is_fitted(self)
        rows = self._rows(X)
        parts = [stream.native.predict(rows, expected, remember) for stream in self._streams]
        return np.column_stack(parts) if len(parts) > 1 else parts[0].reshape(-1, self._outputs())

    def _outputs(self) -> int:
        return len(self._streams[0].native.classes()) or 1

    def _weights(self) -> tuple[Array, Array]:
        check_is_fitted(self)
        models = [model for stream in self._streams for model in stream.native.models()]
        columns = {name: index for index, name in enumerate(self._streams[0].native.columns())}
        rows = np.zeros((len(models), self.n_features_in_))
        for row, (_, weights) in zip(rows, models, strict=True):
            for name, weight in weights:
                if columns and name not in columns:
                    raise AttributeError(f"the feature {name!r} is not a column; see weights_")
                row[columns[name] if columns else int(name) - self._first_index] = weight
        return np.array([intercept for intercept, _ in models]), rows

    @property
    def weights_(self) -> dict[str, float]:
        """The weights that are not 0, by the name of their feature, as the command gives them."""
        check_is_fitted(self)
        if len(self._streams) > 1:
            raise AttributeError("there is a model for each class; see coef_")
        intercept, weights = self._streams[0].native.weights()
        return {"(intercept)": intercept, **dict(weights)}

    @property
    def mean_loss_(self) -> float:
        """The mean loss of the predictions made before each row was learnt, summed over the models."""
        check_is_fitted(self)
        return sum(stream.native.mean_loss() for stream in self._streams)

    @property
    def certificate_(self) -> Guarantee:
        """A certain bound on the total of that loss above the best fixed linear model's."""
        check_is_fitted(self)
        parts = [guarantee(stream.native.certificate()) for stream in self._streams]
        if len(parts) == 1:
            return parts[0]
        sums = {
            name: math.nextafter(math.fsum(part[name] for part in parts), math.inf)
            for name in ("value", "trivial")
        }
        comparator = f"for each class against the rest, {parts[0].comparator}"
        capped = all(part.capped for part in parts)
        return Guarantee({**parts[0], **sums, "comparator": comparator, "capped": capped, "terms": {}})

    @property
    def pending_(self) -> list[Id]:
        """The ids from `ask` that await a target. They are part of a pickle and of a state file."""
        check_is_fitted(self)
        return [json.loads(id) for id in self._streams[0].native.pending()]

    def _ask(self, X: Any, ids: ArrayLike | None) -> tuple[NDArray[Any], Array]:
        native = self._only_stream("ask")
        count = X.shape[0] if hasattr(X, "shape") else len(X)
        given = [new_id() for _ in range(count)] if ids is None else _listed(ids)
        served = native.ask(self._rows(X), list(map(written_id, given)))
        return np.array(given, np.int64 if ids is None else object), served.reshape(-1, self._outputs())

    def _tell(self, ids: ArrayLike, targets: Array, sample_weight: ArrayLike | None) -> None:
        weights = _row_weights(sample_weight, len(targets))
        self._only_stream("tell").tell(list(map(written_id, _listed(ids))), targets, weights)

    def forget(self, ids: ArrayLike) -> None:
        """Drops predictions whose targets will never come."""
        self._only_stream("forget").forget(list(map(written_id, _listed(ids))))

    @classmethod
    def load(
        cls: type[_Self], path: Path, n_features: int | None = None, zero_based: bool | None = None
    ) -> _Self:
        """Continues a state file of `regretta learn`.

        One learnt from svmlight needs the matrix's `n_features`. Where that leaves it open, `zero_based`
        says whether the first column is the file's index 0 or its index 1, as for `load_svmlight_file`.
        """
        stream, stored = _stream.load(path, issubclass(cls, ClassifierMixin))
        model = cls(**{name: stored[name] for name in cls._get_param_names()})
        names = stream.native.columns()
        if not names:
            if n_features is None:
                raise ValueError(f"{path}: the state was learnt from sparse rows, so pass n_features")
            model._first_index = _first_index(stream.native, n_features, zero_based)
        model._streams = [stream]
        model.n_features_in_ = len(names) or n_features or 0
        if names != _unnamed(len(names)) and not all(name.isdigit() for name in names):
            model.feature_names_in_ = np.array(names, dtype=object)
        return model

    def save(self, path: Path, target: str | None = None) -> None:
        """Writes a state file for the command line. `target` names the column to predict there."""
        self._only_stream("a state file").save(path, target, [None, None])


@explained("learn", **_stream.HELP)
class Regressor(RegressorMixin, _Linear):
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
        streams[0].native.learn(rows, targets, _row_weights(sample_weight, len(targets)))
        self._streams = streams

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Regressor":
        self._check_weights(sample_weight)
        self._fit(X, y, sample_weight)
        steps = np.diff(np.asarray(y, np.float64).ravel())
        is_sorted = len(steps) >= _SORTED_EVIDENCE and (steps > 0).any() != (steps < 0).any()
        if is_sorted and self.learner == "auto":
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
        """The intervals' `coverage` and `mean_width` on the rows learnt, and the sure `miss_limit`."""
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
class Classifier(ClassifierMixin, _Linear):
    """A linear model with logistic loss, and a certificate of its regret.

    More than two classes get a softmax, which takes no ridge or radius.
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
        weights = _row_weights(sample_weight, len(labels))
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
        scores = self.decision_function(X)
        return np.asarray(
            self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]
        )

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
