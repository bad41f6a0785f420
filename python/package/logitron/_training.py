"""The three things to do with a formula and a table."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar, Unpack

from . import _logitron
from ._analysis import Analysis
from ._frames import Data, frame_of
from ._jobs import run
from ._labels import as_trained
from ._model import Model
from ._options import Options, completed

R = TypeVar("R")


def fit(formula: str, data: Data, **options: Unpack[Options]) -> Model:
    """Fits a formula, such as `"left ~ plan + s(months)"`, with the penalty that you set or none.

    Given only the label's name, it writes a formula in which each term finds its own penalty. `Model.formula` has it.
    """
    return model_of(train(_logitron.fit, formula, data, options), data)


def tune(
    formula: str,
    data: Data,
    *,
    l1_ratio: float = 0.0,
    folds: int | None = None,
    groups: str | None = None,
    time: str | None = None,
    seed: int | None = None,
    one_standard_error: bool = False,
    **options: Unpack[Options],
) -> Model:
    """Fits a formula with a penalty that cross-validation chooses: a ridge, or with `l1_ratio=1` a lasso.

    The folds are stratified. They can keep the rows of each of a column's `groups` together, or test only on a later `time`.
    With `one_standard_error`, the penalty is the strongest whose loss is within that of the best.
    """
    tuning = {
        "l1_ratio": l1_ratio,
        "folds": folds,
        "groups": groups,
        "time": time,
        "seed": seed,
        "one_standard_error": one_standard_error,
    }
    model, curve = train(_logitron.tune, formula, data, options, tuning)
    return model_of(model, data, curve)


def infer(
    formula: str,
    data: Data,
    *,
    robust: Literal["hc0", "hc1", "hc2", "hc3", "quasi"] | None = None,
    cluster: str | None = None,
    level: float = 0.95,
    **options: Unpack[Options],
) -> Analysis:
    """Fits a formula for its standard errors, tests and effects. They can be `robust`, or allow for a column's clusters."""
    errors = {"robust": robust, "cluster": cluster, "level": level}
    analysis = train(_logitron.infer, formula, data, options, errors)
    return Analysis(analysis, model_of(run(analysis.model), data))


def model_of(inner: _logitron.Model, data: Data, tuning: tuple[str, _logitron.Picture] | None = None) -> Model:
    return Model(inner, as_trained(inner.classes(), inner.formula(), data), tuning)


def train(call: Callable[..., R], formula: str, data: Data, options: Options, *others: dict[str, Any]) -> R:
    if not isinstance(formula, str):
        raise TypeError("the formula or the label's name comes first, as a string, and then the table")
    every = completed(options)
    frame = run(frame_of(data).understood, every["missing"], every["merge_spellings"])
    return run(call, formula, frame, every, *others, progress=every["progress"])
