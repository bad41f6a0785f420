"""A formula's fitted model, and its report on labelled rows."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _logitron
from ._errors import SettingError
from ._frames import Data, frame_of
from ._jobs import run
from ._labels import as_read
from ._logitron import Picture
from ._options import Label, label_text
from ._reports import Printed, Proof


class Model(Printed):
    """What `fit`, `tune` and `load` return. It can be pickled, and each of its predictions has one answer for each row.

    `classes` has the sorted classes, in the type of the training labels.
    """

    def __init__(self, inner: _logitron.Model, classes: NDArray[Any] | None = None, tuning: tuple[str, Picture] | None = None) -> None:
        self._inner, self._tuning = inner, tuning
        self.classes = as_read(inner.classes()) if classes is None else classes

    def __str__(self) -> str:
        return self._inner.summary() + (f"\n{self._tuning[0]}" if self._tuning else "")

    def __reduce__(self) -> tuple[Any, tuple[str, NDArray[Any]]]:
        return from_json, (run(self._inner.to_json), self.classes)

    @property
    def formula(self) -> str:
        """As it was given, or as it was written for you."""
        return self._inner.formula()

    @property
    def event(self) -> Label | None:
        """The class that `probability`, the coefficients and the reasons speak of, if that is known."""
        place = self._inner.event()
        return None if place is None else self.classes.tolist()[place]

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(self._inner.coefficients())

    @property
    def proof(self) -> Proof:
        return Proof(**self._inner.proof())

    @property
    def penalty(self) -> tuple[float, float]:
        """`l1` and `l2`, as they were set or chosen."""
        return self._inner.penalty() or (0.0, 0.0)

    @property
    def own_penalties(self) -> dict[str, dict[str, float | None]]:
        """For each curve, random effect and `ridge(..)` term, its effective degrees of freedom and any deviation."""
        return {term: {"edf": edf, "deviation": deviation} for term, edf, deviation in self._inner.own_penalties()}

    def predict(self, data: Data) -> NDArray[Any]:
        """Each row's label."""
        labels: NDArray[Any] = self.classes[run(self._inner.predict, self._frame(data))]
        return labels

    def probability(self, data: Data, of: Label | None = None) -> NDArray[np.float64]:
        """Each row's probability of the event, or of another class."""
        return run(self._inner.probability, self._frame(data), None if of is None else label_text(of))

    def probabilities(self, data: Data) -> NDArray[np.float64]:
        """A row for each row, and a column for each of `classes`."""
        return run(self._inner.probabilities, self._frame(data))

    def scores(self, data: Data) -> NDArray[np.float64]:
        """The linear predictor: one column for two classes, and else one for each."""
        return run(self._inner.scores, self._frame(data))

    def reasons(self, data: Data, count: int = 3, of: Label | None = None) -> list[list[tuple[str, float]]]:
        """For each row, the terms and words that weighed most, with what each adds toward the event or another class."""
        return run(self._inner.reasons, self._frame(data), count, None if of is None else label_text(of))

    def guesses(self, data: Data) -> dict[str, int]:
        """The unseen levels and the filled values, each with its number of rows."""
        return run(self._inner.guesses, self._frame(data))

    def evaluate(self, data: Data) -> "Evaluation":
        """The report on rows that have their labels."""
        return Evaluation(run(self._inner.evaluate, self._frame(data)))

    def with_event(self, event: Label) -> "Model":
        return Model(self._inner.with_event(label_text(event)), self.classes, self._tuning)

    def with_threshold(self, threshold: float) -> "Model":
        """The same model, predicting the event wherever its probability is above this."""
        return Model(self._inner.with_threshold(threshold), self.classes, self._tuning)

    def tuning_plot(self) -> Picture:
        """The coefficients and the held-out loss along the penalties that `tune` has tried."""
        if self._tuning is None:
            raise SettingError("only a model that `tune` has made with `folds` has a held-out curve, and it is not saved or pickled")
        return self._tuning[1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one JSON file, which Rust programs and the command open too."""
        run(self._inner.save, os.path.expanduser(path))

    def to_onnx(self) -> bytes:
        return run(self._inner.to_onnx)

    def _frame(self, data: Data) -> _logitron.Frame:
        return frame_of(data, self._inner)


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a formula's model that Python, Rust or the command has saved."""
    return Model(run(_logitron.Model.load, os.path.expanduser(path)))


def from_json(text: str, classes: NDArray[Any]) -> Model:
    return Model(run(_logitron.Model.from_json, text), classes)


class Evaluation(Printed):
    """A model's predictions beside the true classes. It prints as a report, with intervals."""

    def __init__(self, inner: _logitron.Evaluation) -> None:
        self._inner = inner

    def __str__(self) -> str:
        return run(self._inner.summary)

    @property
    def log_loss(self) -> float:
        return run(self._inner.log_loss)

    @property
    def brier_score(self) -> float:
        return run(self._inner.brier_score)

    @property
    def auc(self) -> float:
        return run(self._inner.auc)

    def roc_plot(self) -> Picture:
        return run(self._inner.roc_plot)

    def calibration_plot(self, bins: int = 10) -> Picture:
        return run(self._inner.calibration_plot, bins)

    def threshold_for(
        self, *, recall: float | None = None, precision: float | None = None, costs: tuple[float, float] | None = None
    ) -> float:
        """The best threshold on these rows. `costs` are those of a false positive and of a false negative."""
        return run(self._inner.threshold_for, recall, precision, costs)
