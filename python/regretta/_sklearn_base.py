"""What scikit-learn's regressor and classifier share: their input, their state and their certificate."""

import json
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from . import _stream
from ._convert import Array, Id, Path, floats, new_id, written_id
from ._results import Guarantee, guarantee

_Self = TypeVar("_Self", bound="Estimator")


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


def row_weights(sample_weight: ArrayLike | None, rows: int) -> Array:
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


class Estimator(BaseEstimator):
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
        weights = row_weights(sample_weight, len(targets))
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
