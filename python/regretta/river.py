"""`regretta learn` as River estimators. They need no scaler, no encoder and no tuning.

A feature is a number, a text (read as in a file), a date, or missing (None or NaN: the mean so far stands
in). A key that is left out counts as 0. A call that is refused changes nothing.

A target is matched with the prediction that was made for an equal row, however long ago, so the
certificate is about what was served. Where rows change in between, or wait across a pickle, use `ask` and
`tell`.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from river import base

from . import _stream
from ._convert import Array, Id, Path, floats, new_id, written_id
from ._help import explained
from ._results import Guarantee, Record, guarantee

__all__ = ["Classifier", "Interval", "Regressor", "Ticket"]

_Self = TypeVar("_Self", bound="_Linear")
_Row = Mapping[Any, Any]


class Ticket(NamedTuple):
    """What `ask` served: a number, or the probability of each label."""

    id: Id
    prediction: Any


class Interval(NamedTuple):
    """A prediction interval. An unbounded one has infinite ends."""

    lower: float
    upper: float


def _as_dict(x: _Row) -> dict[Any, Any]:
    return x if isinstance(x, dict) else dict(x)


def _rows(X: Any, categorical: Sequence[str] | None) -> _stream.Rows:
    names = list(map(str, X.columns.tolist() if hasattr(X.columns, "tolist") else X.columns))
    if categorical or not _stream.is_numeric(X):
        return names, _stream.table(X), True
    array = X.to_numpy()
    return names, _stream.dense(X.to_numpy(float, na_value=np.nan) if array.dtype == object else array), True


def _weights(w: Any, rows: int) -> Array:
    return np.array(np.broadcast_to(floats("w", w, 0, 1), rows))


class _Linear:
    # Pickles of release 0.1 lack these.
    loss: str
    categorical: Sequence[str] | None = None
    cross: Sequence[str] | None = None
    text: Sequence[str] | None = None
    no_calendar = False

    def _start(self, arguments: dict[str, Any]) -> None:
        """`arguments` are those of `__init__`."""
        del arguments["self"]
        _stream.check_loss(arguments["loss"], isinstance(self, base.Classifier))
        # River's `clone` takes a tuple for a class with its arguments.
        self.__dict__.update(
            {name: list(value) if isinstance(value, tuple) else value for name, value in arguments.items()}
        )
        self._stream = _stream.start(**arguments)

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        """Continues a state file of `regretta learn`."""
        stream, stored = _stream.load(path, issubclass(cls, base.Classifier))
        model = cls(**{name: stored[name] for name in inspect.signature(cls).parameters})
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
        """The mean loss of the predictions, each as it was served, or else as its row was learnt."""
        return self._stream.native.mean_loss()

    def certificate(self) -> Guarantee:
        """A certain bound on the total of that loss above the best fixed linear model's."""
        return guarantee(self._stream.native.certificate())

    @property
    def pending(self) -> list[Id]:
        """The ids from `ask` that await a target. They are part of a pickle and of a state file."""
        return [json.loads(id) for id in self._stream.native.pending()]

    def forget(self, id: Id) -> None:
        """Drops a prediction whose target will never come."""
        self._stream.native.forget([written_id(id)])

    def _ask(self, x: _Row, id: Id | None) -> tuple[Id, list[float]]:
        id = new_id() if id is None else id
        return id, self._stream.native.ask_one(_as_dict(x), written_id(id))


@explained("learn", **_stream.HELP)
class Regressor(_Linear, base.Regressor):
    """A linear model of a number, with any loss of `regretta learn` that is not for labels."""

    loss = "squared"
    quantile: float | None = None
    interval: float | None = None

    def __init__(
        self,
        learner: _stream.Method = "auto",
        ridge: float = 0.0,
        radius: float | None = None,
        *,
        loss: str = "squared",
        quantile: float | None = None,
        interval: float | None = None,
        categorical: Sequence[str] | None = None,
        cross: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        no_calendar: bool = False,
    ) -> None:
        self._start(dict(locals()))

    def learn_one(self, x: _Row, y: Any, w: float = 1.0) -> None:
        self._stream.native.learn_one(_as_dict(x), y, w)

    def predict_one(self, x: _Row, with_interval: bool = False) -> Any:
        """A number or, as in `river.conf`, an object with the `lower` and the `upper` end of its interval."""
        prediction = self._stream.native.predict_one(_as_dict(x))[0]
        return self.interval_around(prediction) if with_interval else prediction

    def interval_around(self, prediction: float) -> Interval:
        """The interval of a prediction that has just been made, as by `ask`."""
        return Interval(*self._stream.intervals_around([prediction])[0])

    def interval_report(self) -> Record | None:
        """The intervals' `coverage` and `mean_width`, and the sure `miss_limit`."""
        return self._stream.interval_report()

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """The same as `learn_one` on each row of a frame, in which NaN is a missing cell."""
        targets = floats("y", y, 1)
        self._stream.native.learn(_rows(X, self.categorical), targets, _weights(w, len(targets)))

    def predict_many(self, X: Any) -> Any:
        import pandas as pd

        predictions = self._stream.native.predict(_rows(X, self.categorical), True, True)
        return pd.Series(predictions, getattr(X, "index", None), copy=False)

    def ask(self, x: _Row, id: Id | None = None) -> Ticket:
        """Predicts a row whose target will come later, by the ticket's id. You may bring your own."""
        id, served = self._ask(x, id)
        return Ticket(id, served[0])

    def tell(self, id: Id, y: float, w: float = 1.0) -> None:
        """Scores a ticket's prediction as it was served, and learns its target."""
        self._stream.native.tell([written_id(id)], floats("y", [y], 1), _weights(w, 1))


@explained("learn", loss="logistic or multiclass", **_stream.HELP)
class Classifier(_Linear, base.Classifier):
    """A linear model of the labels False and True, or with `loss="multiclass"` of up to 256 of any kind."""

    loss = "logistic"
    _labels: Sequence[Any] = (False, True)

    def __init__(
        self,
        learner: _stream.Method = "auto",
        ridge: float = 0.0,
        radius: float | None = None,
        *,
        loss: str = "logistic",
        categorical: Sequence[str] | None = None,
        cross: Sequence[str] | None = None,
        text: Sequence[str] | None = None,
        no_calendar: bool = False,
    ) -> None:
        self._start(dict(locals()))
        if self._multiclass:
            self._labels = []

    @property
    def _multiclass(self) -> bool:
        return self.loss.lower() == "multiclass"

    @classmethod
    def load(cls, path: Path) -> Classifier:
        model = super().load(path)
        if model._multiclass:
            model._labels = _stream.typed(model._stream.native.classes()).tolist()
        return model

    def _numbered(self, labels: Sequence[Any], learn: Any) -> None:
        """Calls `learn` with the labels' numbers. New labels are kept only if it succeeds."""
        with _stream.TURN:
            numbers = {label: number for number, label in enumerate(self._labels)}
            for label in dict.fromkeys(labels):
                if label not in numbers and not self._multiclass:
                    raise ValueError(
                        f"the label must be False or True, got {label!r}; "
                        "pass a comparison such as y == 'spam', or use loss='multiclass'"
                    )
                if label is None or label != label:
                    raise ValueError(f"a label is missing: got {label!r}")
                numbers.setdefault(label, len(numbers))
            learn(np.array([numbers[label] for label in labels], float))
            for label in list(numbers)[len(self._labels) :]:
                self._stream.native.add_class(str(label))
                self._labels = [*self._labels, label]

    def _probabilities(self, served: Sequence[Any]) -> dict[Any, Any]:
        if not self._multiclass:
            return {False: 1.0 - served[0], True: served[0]}
        # River has no place for the probability that is kept for a new label.
        total = sum(served)
        return {label: share / total for label, share in zip(self._labels, served, strict=False)}

    def learn_one(self, x: _Row, y: Any, w: float = 1.0) -> None:
        native = self._stream.native
        if y in self._labels:
            native.learn_one(_as_dict(x), self._labels.index(y), w)
        else:
            self._numbered([y], lambda targets: native.learn_one(_as_dict(x), targets[0], w))

    def predict_proba_one(self, x: _Row, **kwargs: Any) -> dict[Any, float]:
        return self._probabilities(self._stream.native.predict_one(_as_dict(x)))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """The same as `learn_one` on each row of a frame, in which NaN is a missing cell."""
        rows, weights = _rows(X, self.categorical), _weights(w, len(y))
        labels = y.tolist() if hasattr(y, "tolist") else list(y)
        self._numbered(labels, lambda targets: self._stream.native.learn(rows, targets, weights))

    def predict_proba_many(self, X: Any) -> Any:
        import pandas as pd

        served = self._stream.native.predict(_rows(X, self.categorical), True, True)
        served = served.reshape(len(X), len(served) // max(len(X), 1))
        shares = self._probabilities(list(served.T)) if len(X) else {}
        return pd.DataFrame(shares, getattr(X, "index", range(len(X))))

    def predict_many(self, X: Any) -> Any:
        import pandas as pd

        shares = self.predict_proba_many(X)
        return pd.Series([None] * len(X), shares.index) if shares.empty else shares.idxmax(axis="columns")

    def ask(self, x: _Row, id: Id | None = None) -> Ticket:
        """Predicts a row whose label will come later, by the ticket's id. You may bring your own."""
        id, served = self._ask(x, id)
        return Ticket(id, self._probabilities(served))

    def tell(self, id: Id, y: Any, w: float = 1.0) -> None:
        """Scores a ticket's prediction as it was served, and learns its label."""
        self._numbered(
            [y], lambda targets: self._stream.native.tell([written_id(id)], targets, _weights(w, 1))
        )
